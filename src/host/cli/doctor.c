/* `hutch doctor`: whether this machine can run sandboxes, found out by running one. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/placement/local.h"
#include "host/sandbox/chromium_places.h"
#include "host/sandbox/client.h"
#include "host/sandbox/store.h"
#include "inside/isolation/ids.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/confine/confine.h"
#include "model/protocol/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    TRIAL_TIMEOUT_MS = 10000,
    ANSWER_MAX = 1 << 20
};

/* What the checks learn. Each adds one line to `detail`, or fails. */
struct findings {
    struct buf detail;
    json_t *isolation; /* NULL unless the trial sandbox was built */
};

static int check_landlock(struct findings *findings, struct error *err)
{
    buf_append_text(&findings->detail, "keeps a sandbox's keeper from reading your files");
    return confine_check(err);
}

static int check_kernel(struct findings *findings, struct error *err)
{
    struct utsname system;
    uname(&system);
    if (strverscmp(system.release, "5.12") < 0) {
        fail(err, ERR_UNAVAILABLE, "Linux %s is too old", system.release);
        return error_hint(err, "use Linux 5.12 or later");
    }
    buf_printf(&findings->detail, "Linux %s on %s", system.release, system.machine);
    return 0;
}

static int run_true(struct mux *mux, struct findings *findings, struct error *err)
{
    AUTO_JSON json_t *hello = NULL, *ended = NULL;
    json_t *request = json_pack("{s:s, s:{s:s}}", "op", "hello", "env", "PATH", "/usr/bin:/bin");
    if (client_call(mux, request, TRIAL_TIMEOUT_MS, &hello, err) < 0)
        return -1;
    RECORD_FROM(guest_greeting, greeting, hello);
    findings->isolation = json_incref(greeting.isolation);
    if (client_call(mux, GUEST_REQUEST(exec, .argv = ARGV("true")), TRIAL_TIMEOUT_MS, &ended, err) < 0)
        return -1;
    RECORD_FROM(guest_exit, end, ended);
    if (end.exit_code == 0)
        return 0;
    fail(err, ERR_UNAVAILABLE, "`true` exited with status %d in a new sandbox", (int)end.exit_code);
    return error_hint(err,
                      "a sandbox takes its programs from this machine's /usr, which must be readable by all");
}

static int try_sandbox(const char *folder, json_t *limits, struct findings *findings, struct error *err)
{
    AUTO_SITE struct site site = {"doctor", folder, open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (site.dir_fd < 0)
        return fail_errno(err, "cannot open %s", folder);
    AUTO_JSON json_t *config =
        json_pack("{s:s, s:s, s:O*}", "name", "doctor", "template", "host", "limits", limits);
    int guest = site_configure(&site, config, err) ?: local_placement.launch(&site, err);
    if (guest < 0)
        return -1;
    struct mux *mux =
        mux_create(stream_from_fd(guest), &(struct mux_setup){.side = MUX_CALLER, .json_max = ANSWER_MAX});
    int result = run_true(mux, findings, err);
    mux_destroy(mux);
    return local_placement.kill(&site, result < 0 ? IGNORE_ERROR : err) < 0 ? -1 : result;
}

static int try_in_new_folder(json_t *limits, struct findings *findings, struct error *err)
{
    /* No keeper would clear this sandbox away, so an interrupt waits the few milliseconds that it takes. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    char folder[] = "/tmp/hutch-doctor-XXXXXX";
    int result = mkdtemp(folder) ? 0 : fail_errno(err, "cannot create a folder in /tmp");
    if (result == 0) {
        result = try_sandbox(folder, limits, findings, err);
        result = remove_tree(AT_FDCWD, folder, result < 0 ? IGNORE_ERROR : err) < 0 ? -1 : result;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

static int check_sandbox(struct findings *findings, struct error *err)
{
    buf_append_text(&findings->detail, "built one, ran a command in it and removed it");
    return try_in_new_folder(NULL, findings, err);
}

static int check_limits(struct findings *findings, struct error *err)
{
    AUTO_JSON json_t *limits = json_pack("{s:i, s:f, s:i}", "memory", 256 << 20, "cpus", 0.5, "pids", 64);
    struct findings limited = {0};
    int result = try_in_new_folder(limits, &limited, err);
    json_decref(limited.isolation);
    buf_append_text(&findings->detail, "ran a command under --memory, --cpus and --pids");
    return result;
}

static int check_ids(struct findings *findings, struct error *err)
{
    RECORD_FROM(guest_isolation, isolation, findings->isolation);
    if (streq(isolation.ids, "range"))
        buf_append_text(&findings->detail, "range: no user inside is this machine's root.");
    else
        buf_printf(&findings->detail, "single: agent is your own id, %u.", (unsigned)geteuid());
    for (const char *const *note = isolation.notes; note && *note; note++)
        buf_printf(&findings->detail, " %s", *note);
    return 0;
}

static int check_images(struct findings *findings, struct error *err)
{
    if (ids_for_images(err).kind == IDS_SINGLE)
        return error_prefix(err, "new images get one user id, so sudo will not work in them");
    buf_printf(&findings->detail, "new images get %d user ids, so sudo works in them", RANGE_SIZE);
    return 0;
}

static int check_network(struct findings *findings, struct error *err)
{
    RECORD_FROM(guest_isolation, isolation, findings->isolation);
    if (!isolation.direct) {
        fail(err, ERR_UNAVAILABLE, "only programs that honour HTTP_PROXY and HTTPS_PROXY have a network");
        return error_hint(err, "the others need policy routing and nftables' tproxy in the kernel: try `sudo "
                               "modprobe nft_tproxy`");
    }
    buf_append_text(&findings->detail, "TCP works with or without proxy settings");
    return 0;
}

static int check_state(struct findings *findings, struct error *err)
{
    const char *root = store_root(err);
    if (!root)
        return -1;
    /* It is created when first needed, within the nearest folder that exists. */
    AUTO_FREE char *nearest = xasprintf("%s/", root);
    while (access(nearest, F_OK) < 0 && errno == ENOENT && !streq(nearest, "/"))
        ((char *)memrchr(nearest, '/', strlen(nearest) - 1))[1] = '\0';

    struct statvfs disk;
    if (access(nearest, W_OK | X_OK) < 0 || statvfs(nearest, &disk) < 0) {
        fail_errno(err, "cannot keep state in %s", root);
        return error_hint(err, "set HUTCH_HOME to a folder that you can write");
    }
    buf_printf(&findings->detail, "%s, with %.1f GiB free", root,
               (double)disk.f_bavail * (double)disk.f_frsize / (1 << 30));
    if (disk.f_flag & ST_NOEXEC)
        buf_append_text(&findings->detail, "; it is mounted noexec, so no program in a workspace can run");
    return 0;
}

/* Adds a usable program to `found`. Returns whether it is a snap instead. */
static bool note_browser(const char *path, struct buf *found)
{
    if (!path || access(path, X_OK) < 0)
        return false;
    if (chromium_is_snap(path))
        return true;
    buf_printf(found, "%s%s", found->length ? ", " : "", path);
    return false;
}

static int check_browser(struct findings *findings, struct error *err)
{
    bool snap = false;
    const char *named = getenv("HUTCH_CHROMIUM");
    if (named && *named == '/') {
        snap = note_browser(named, &findings->detail);
    } else if (named && *named) {
        AUTO_FREE char *path = chromium_on_host(&(struct chromium_place){INSIDE, named});
        snap = note_browser(path, &findings->detail);
    } else {
        snap = access("/snap/bin/chromium", F_OK) == 0;
        FOR_EACH(place, chromium_places) {
            AUTO_FREE char *path = chromium_on_host(place);
            snap |= note_browser(path, &findings->detail);
        }
    }
    if (findings->detail.length > 0)
        return 0;
    if (snap)
        fail(err, ERR_UNAVAILABLE, "this machine's Chromium is a snap, which cannot run in a sandbox");
    else if (named && *named)
        fail(err, ERR_NOT_FOUND, "HUTCH_CHROMIUM names %s, which is not a program", named);
    else
        fail(err, ERR_NOT_FOUND, "no Chromium is installed, so sandboxes can have no browser");
    return error_hint(err, "on Debian, run `sudo apt-get install chromium-headless-shell` or `hutch image "
                           "build browser`; elsewhere, " CHROMIUM_ALTERNATIVES);
}

static const struct check {
    const char *name;
    int (*run)(struct findings *findings, struct error *err);
    bool optional; /* sandboxes work without it */
    bool needs_sandbox;
} checks[] = {
    {"kernel", check_kernel},
    {"sandbox", check_sandbox},
    {"ids", check_ids, true, true},
    {"images", check_images, true},
    {"network", check_network, true, true},
    {"limits", check_limits, true, true},
    {"landlock", check_landlock, true},
    {"state", check_state},
    {"chromium", check_browser, true},
};

RECORD(check_row, (TEXT, name), (TEXT, status), (TEXT, detail), (TEXT, hint));

static void print_row(const struct check_row *row, enum colour colour)
{
    output_colour(colour);
    output_text("%-8s", row->status);
    output_colour(COLOUR_NONE);
    output_text("%-9s %s\n", row->name, row->detail);
    if (*row->hint)
        output_text("%18shint: %s\n", "", row->hint);
}

int cli_doctor(json_t *arguments, struct error *err)
{
    struct findings findings = {0};
    json_t *rows = json_array(), *failure = NULL;
    FOR_EACH(check, checks) {
        bool passed = (check->needs_sandbox && !findings.isolation
                           ? fail(err, ERR_UNAVAILABLE, "unknown until a sandbox can be built")
                           : check->run(&findings, err)) == 0;
        const struct check_row row = {.name = check->name,
                                      passed            ? "ok"
                                      : check->optional ? "warning"
                                                        : "failed",
                                      passed ? buf_text(&findings.detail) : err->message,
                                      passed ? "" : err->hint};
        json_array_append_new(rows, record_write(&check_row_record, &row));
        if (!passed && !check->optional && !failure)
            failure = error_to_json(err);
        if (!output_is_json())
            print_row(&row, passed ? COLOUR_GREEN : check->optional ? COLOUR_YELLOW : COLOUR_RED);
        buf_clear(&findings.detail);
    }
    AUTO_JSON json_t *report = json_pack("{s:b, s:o, s:o*, s:o*}", "ok", !failure, "checks", rows, "error",
                                         failure, "isolation", findings.isolation);
    if (output_is_json())
        output_json(report);
    return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
