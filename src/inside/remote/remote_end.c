#include "inside/remote/remote_end.h"

#include "host/placement/local.h"
#include "host/placement/profiles.h"
#include "inside/remote/adopt.h"
#include "inside/remote/attach.h"
#include "lib/base/file.h"
#include "lib/base/state.h"
#include "lib/base/text.h"
#include "lib/io/mux.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONFIG_FILE "sandbox.json"
#define LOG_FILE "guest.log"

enum {
    CONFIG_VERSION = 1,
    ANSWER_MAX = 1 << 20,
    BUILD_MS = 60000
};

struct far {
    const struct placement *placement;
    struct site site;
    char *folder;
    json_t *request, *answer;
};

struct greeting {
    bool done, failed;
    struct error *err;
};

static void on_hello(void *context, json_t *result, const struct error *err)
{
    struct greeting *greeting = context;
    greeting->done = true;
    greeting->failed = err;
    if (err)
        *greeting->err = *err;
}

/* A guest that could not build the sandbox says so on its first stream alone. */
static int await_build(struct stream *stream, const json_t *config, struct error *err)
{
    struct greeting greeting = {.err = err};
    struct mux *mux = mux_create(stream, &(struct mux_setup){MUX_CALLER, ANSWER_MAX});
    /* In case no keeper ever attaches. */
    json_int_t end_ms =
        json_get_integer(config, "ttl_ms", 0) ?: json_get_bool(config, "throwaway") * REMOTE_END_ABANDONED_MS;
    mux_call(mux, json_pack("{s:s, s:I}", "op", "ping", "end_ms", end_ms), BUILD_MS, NULL, NULL);
    mux_call(mux, json_pack("{s:s}", "op", "hello"), BUILD_MS, on_hello, &greeting);
    loop_until(&greeting.done);
    mux_destroy(mux);
    return greeting.failed ? -1 : 0;
}

static int open_folder(struct far *far, struct error *err)
{
    far->site.dir_fd = open(far->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return far->site.dir_fd < 0 ? fail_errno(err, "cannot open %s", far->folder) : 0;
}

/* A pool's spare may have been claimed since, as a sandbox that lasts. */
static bool is_abandoned(const struct placement *placement, struct site *site)
{
    struct stat launched;
    return fstatat(site->dir_fd, CONFIG_FILE, &launched, 0) == 0 &&
           loop_wall_clock() - launched.st_mtime * 1000 > REMOTE_END_ABANDONED_MS &&
           json_read_file(site->dir_fd, CONFIG_FILE, CONFIG_VERSION, &site->config, &(struct error){0}) ==
               0 &&
           json_get_bool(site->config, "throwaway") && !json_get_bool(site->config, "spare") &&
           !placement->is_running(site);
}

/* A throwaway sandbox that ended by itself could not delete its own files. */
static void clear_abandoned(const struct far *far)
{
    struct error ignored;
    AUTO_FREE char *path = xasprintf("%s/visitors", far->site.state_root);
    DIR *visitors = opendir(path);
    if (!visitors)
        return;
    for (const struct dirent *entry; (entry = readdir(visitors));) {
        AUTO_FD int folder =
            openat(dirfd(visitors), entry->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct site site = {entry->d_name, far->site.state_root, folder};
        if (*entry->d_name != '.' && is_abandoned(far->placement, &site) &&
            far->placement->kill(&site, &ignored) == 0 && far->placement->remove(&site, &ignored) == 0)
            remove_tree(dirfd(visitors), entry->d_name, &ignored);
        json_decref(site.config);
    }
    closedir(visitors);
}

/* The guest inherits our stderr, and the transport's command would not end while that stayed open. */
static int open_log(const struct site *site, struct error *err)
{
    AUTO_FD int log = openat(site->dir_fd, LOG_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return log < 0 || dup2(log, STDERR_FILENO) < 0 ? fail_errno(err, "cannot open " LOG_FILE) : 0;
}

static int launch(struct far *far, struct error *err)
{
    struct site *site = &far->site;
    site->config = json_incref(json_object_get(far->request, "config"));
    site->name = json_get_string(site->config, "name", site->name);
    struct site planned = *site;
    planned.dir_fd = -1;
    if (far->placement->check(&planned, err) < 0 || make_folders(AT_FDCWD, far->folder, 0700, err) < 0 ||
        (site->dir_fd < 0 && open_folder(far, err) < 0) || far->placement->kill(site, err) < 0 ||
        json_write_file(site->dir_fd, CONFIG_FILE, site->config, false, err) < 0 || open_log(site, err) < 0)
        return -1;
    int guest = far->placement->launch(site, err);
    if (guest < 0)
        return -1;
    if (await_build(stream_from_fd(guest), site->config, err) == 0) {
        clear_abandoned(far);
        return 0;
    }
    far->placement->kill(site, &(struct error){0});
    return -1;
}

static int probe(struct far *far, struct error *err)
{
    bool exists = far->site.dir_fd >= 0;
    bool running = exists && far->placement->is_running(&far->site);
    if (exists && !running) /* what a guest that was killed has left; nobody asks once it counts as stopped */
        far->placement->kill(&far->site, err);
    return json_object_update_new(far->answer, json_pack("{s:b, s:b}", "exists", exists, "running", running));
}

static int kill_all(struct far *far, struct error *err)
{
    return far->site.dir_fd < 0 ? 0 : far->placement->kill(&far->site, err);
}

static int remove_all(struct far *far, struct error *err)
{
    if (far->site.dir_fd < 0)
        return 0;
    return kill_all(far, err) ?: far->placement->remove(&far->site, err) ?: remove_tree(AT_FDCWD, far->folder, err);
}

static int open_profile(struct far *far, struct error *err)
{
    AUTO_FREE char *path = NULL;
    if (far->placement->open_profile(&far->site, json_get_string(far->request, "profile", ""), &path, err) <
        0)
        return -1;
    return json_object_set_new(far->answer, "path", json_bytes(path));
}

static int close_profile(struct far *far, struct error *err)
{
    return far->placement->close_profile(&far->site, err);
}

static int list_profiles(struct far *far, struct error *err)
{
    json_t *profiles;
    if (profile_list(far->site.state_root, &profiles, err) < 0)
        return -1;
    return json_object_set_new(far->answer, "profiles", profiles);
}

static int remove_profile(struct far *far, struct error *err)
{
    return profile_remove(far->site.state_root, json_get_string(far->request, "profile", ""), err);
}

static const struct {
    const char *name;
    int (*run)(struct far *far, struct error *err);
} operations[] = {
    {"launch", launch},
    {"probe", probe},
    {"kill", kill_all},
    {"remove", remove_all},
    {"open_profile", open_profile},
    {"close_profile", close_profile},
    {"list_profiles", list_profiles},
    {"remove_profile", remove_profile},
};

/* Beside the state of any Hutch that this user runs here, whose profiles it shares. */
static int find_place(struct far *far, const char *mode, const char *id, struct error *err)
{
    far->placement = &local_placement;
    if (streq(mode, "adopt"))
        far->placement = adopt_placement(&far->site.state_root, err);
    else
        far->site.state_root = store_root(err);
    if (!far->site.state_root)
        return -1;
    far->folder = xasprintf("%s/visitors/%s", far->site.state_root, id);
    if (open_folder(far, err) < 0)
        return err->errnum == ENOENT ? 0 : -1;
    json_read_file(far->site.dir_fd, CONFIG_FILE, CONFIG_VERSION, &far->site.config, err);
    far->site.name = json_get_string(far->site.config, "name", id);
    return 0;
}

static int perform(struct far *far, const char *operation, struct error *err)
{
    if (!far->request)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "no request arrived: the command must attach stdin, as -i does");
    FOR_EACH(known, operations)
        if (streq(known->name, operation))
            return known->run(far, err);
    return fail(err, ERR_INTERNAL, "the guest knows no operation \"%s\"", operation);
}

int remote_end_main(const char *mode, const char *id, const char *operation)
{
    static struct far far;
    struct error err;
    far = (struct far){.site = {id, .dir_fd = -1}, .answer = json_object()};
    int found = find_place(&far, mode, id, &err);
    if (streq(operation, "attach"))
        return found < 0 ? EXIT_FAILURE : remote_end_attach(far.placement, &far.site);
    /* Not every transport passes on the end of the input, and podman loses our answer if any is left unread.
     */
    far.request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
    getchar();
    if (found < 0 || perform(&far, operation, &err) < 0)
        json_object_set_new(far.answer, "error", error_to_json(&err));
    AUTO_FREE char *line = json_dumps(far.answer, JSON_COMPACT);
    return printf("\n%s\n", line) < 0 || fflush(stdout) != 0;
}
