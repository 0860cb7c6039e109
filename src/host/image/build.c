/*
 * share/image/build.sh runs as root of a user namespace, or under fakechroot where there is only one id. It
 * is PID 1 with mounts of its own, so no process or mount outlives an interrupted build. Its tar is
 * compressed straight into a blob.
 */
#include "host/image/build_log.h"
#include "host/image/pack.h"
#include "host/image/register.h"
#include "host/image/verbs.h"
#include "inside/isolation/root.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "model/arguments.h"

#include <archive_entry.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SILENCE_MINUTES = 15,
    CHUNK_SIZE = 64 << 10
};

static const char *const passed_variables[] = {"APT_CONFIG", "http_proxy", "https_proxy", "no_proxy"};

struct build {
    struct ids ids;
    char **argv, **env;
};

static int check_packages(const char *const *packages, struct error *err)
{
    FOR_EACH_STRING(package, packages) {
        const char *name = *package, *end = name;
        while (isalnum((unsigned char)*end) || (*end && end > name && strchr("+-.:=/~", *end)))
            end++;
        if (*end || end == name) {
            fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not a package's name", name);
            return error_hint(err, "give each its own --package, as NAME, NAME=VERSION or NAME/SUITE");
        }
    }
    return 0;
}

static int choose_ids(struct ids *ids, struct error *err)
{
    if (access("/usr/bin/mmdebstrap", X_OK) < 0) {
        fail(err, ERR_UNAVAILABLE, "mmdebstrap is not installed");
        return error_hint(err, "sudo apt-get install mmdebstrap; on a system without apt, use `hutch image "
                               "pull` or `hutch image import`");
    }
    struct error why;
    *ids = ids_for_images(&why);
    if (ids->kind != IDS_SINGLE ||
        (access("/usr/bin/fakechroot", X_OK) == 0 && access("/usr/bin/fakeroot", X_OK) == 0))
        return 0;
    fail(err, ERR_UNAVAILABLE, "it takes either subordinate ids or fakechroot, and %s", why.message);
    return error_hint(err, "sudo apt-get install fakechroot fakeroot%s%s", *why.hint ? "; or better, " : "",
                      why.hint);
}

/* Packages' scripts get none of the caller's other variables, which may hold tokens. */
static char **script_env(const char *scratch)
{
    char **env = xcalloc(COUNT(passed_variables) + 6, sizeof(*env)), **next = env;
    *next++ = xstrdup("PATH=/usr/sbin:/usr/bin:/sbin:/bin");
    *next++ = xstrdup("LC_ALL=C.UTF-8");
    *next++ = xasprintf("TMPDIR=%s", scratch);
    *next++ = xasprintf("HUTCH_SUDOERS=%s", etc_text("image/sudoers"));
    *next++ = xasprintf("HUTCH_APT_ONE_ID=%s", etc_text("image/apt.conf"));
    FOR_EACH(name, passed_variables)
        if (getenv(*name))
            *next++ = xasprintf("%s=%s", *name, getenv(*name));
    return env;
}

static int become_script(const struct build *build, int tar_fd, int log_fd)
{
    if (dup2(tar_fd, STDOUT_FILENO) < 0 || dup2(log_fd, STDERR_FILENO) < 0 || setsid() < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 || chdir("/") < 0)
        return -1;
    if (build->ids.kind == IDS_SUBORDINATE && (setgroups(0, NULL) < 0 || setgid(0) < 0 || setuid(0) < 0))
        return -1;
    /* A change of ids clears this. Had the parent died already, the first line of output would end us. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    umask(022);
    closefrom(STDERR_FILENO + 1);
    return execve(build->argv[0], build->argv, build->env);
}

static int open_packer(struct packer *packer, struct error *err)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_filetype(entry, AE_IFREG);
    bool opened = archive_write_add_filter_zstd(packer->archive) == ARCHIVE_OK &&
                  archive_write_set_format_raw(packer->archive) == ARCHIVE_OK &&
                  packer_open(packer) == ARCHIVE_OK &&
                  archive_write_header(packer->archive, entry) == ARCHIVE_OK;
    archive_entry_free(entry);
    return opened ? 0 : packer_fail(packer, err);
}

/* Until both pipes have ended. */
static int collect(int tar_fd, int log_fd, struct packer *packer, struct build_log *log, struct error *err)
{
    struct pollfd pipes[] = {{tar_fd, POLLIN}, {log_fd, POLLIN}};
    char chunk[CHUNK_SIZE];
    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        if (TEMP_FAILURE_RETRY(poll(pipes, COUNT(pipes), SILENCE_MINUTES * 60000)) <= 0)
            return fail(err, ERR_TIMEOUT, "mmdebstrap was silent for %d minutes", SILENCE_MINUTES);
        FOR_EACH(one, pipes) {
            if (!one->revents)
                continue;
            ssize_t length = TEMP_FAILURE_RETRY(read(one->fd, chunk, sizeof(chunk)));
            if (length < 0)
                return fail_errno(err, "cannot read from mmdebstrap");
            if (length == 0)
                one->fd = -1;
            else if (one->fd == log_fd)
                build_log_feed(log, chunk, (size_t)length);
            else if (archive_write_data(packer->archive, chunk, (size_t)length) != length)
                return packer_fail(packer, err);
        }
    }
    return 0;
}

static int run_script(struct packer *packer, void *context, struct error *err)
{
    const struct build *build = context;
    AUTO_FD_PAIR int tar[2] = {-1, -1}, errors[2] = {-1, -1};
    if (open_packer(packer, err) < 0)
        return -1;
    pid_t pid = pipe2(tar, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0
                    ? -1
                    : fork_into(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS);
    if (pid < 0)
        return fail_errno(err, "cannot start mmdebstrap in namespaces of its own");
    if (pid == 0) {
        become_script(build, tar[1], errors[1]);
        dprintf(errors[1], "E: cannot run %s: %s\n", build->argv[0], strerror(errno));
        _exit(EXIT_FAILURE);
    }
    close_fd(&tar[1]);
    close_fd(&errors[1]);
    struct build_log log = {0};
    int result = collect(tar[0], errors[0], packer, &log, err), status = 0;
    if (result < 0)
        kill(pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (result == 0 && status != 0)
        result = build_log_explain(&log, status, err);
    build_log_finish(&log);
    return result;
}

static int build_image(const struct naming *naming, const char *const *packages, struct catalog_entry *record,
                       struct error *err)
{
    struct image_store store;
    struct build build = {0};
    if (check_packages(packages, err) < 0 || choose_ids(&build.ids, err) < 0 ||
        image_store_open(&store, err) < 0)
        return -1;
    AUTO_FREE char *script = install_path("share/hutch/image/build.sh");
    AUTO_STRV char **argv = build.argv =
        strv_join(ARGV(script, build.ids.kind == IDS_SINGLE ? "fakechroot" : "root", naming->name), packages);
    AUTO_STRV char **env = build.env = script_env(store.scratch);
    char digest[DIGEST_SIZE];
    int result = naming_check(&store, naming, err) ?: pack_layer(&store, &build.ids, run_script, &build, digest, err) ?: image_compose(&store, naming, &(struct composition){.layer = digest}, record, err);
    image_store_close(&store);
    return result;
}

int image_build(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_image_build, args, arguments);
    AUTO_RECORD struct catalog_entry record = {0};
    if (build_image(&(struct naming){args.kind, args.force}, args.package, &record, err) == 0)
        return image_show(&record);
    return error_prefix(err, "cannot build \"%s\"", args.kind);
}
