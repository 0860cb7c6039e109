#include "inside/remote/remote_end.h"

#include "host/placement/local.h"
#include "host/placement/profiles.h"
#include "inside/remote/adopt.h"
#include "lib/base/file.h"
#include "lib/base/state.h"
#include "lib/base/text.h"
#include "lib/io/mux.h"
#include "lib/io/relay.h"
#include "model/options/config.h"
#include "model/protocol/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_FILE "guest.log"

enum {
    ANSWER_MAX = 1 << 20,
    BUILD_MS = 60000
};

struct visitor {
    const struct placement *placement;
    struct site site;
    char *folder;
    struct remote_request request;
    struct remote_answer answer;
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
static int await_build(struct stream *stream, const struct config *config, struct error *err)
{
    struct greeting greeting = {.err = err};
    struct mux *mux = mux_create(stream, &(struct mux_setup){MUX_CALLER, ANSWER_MAX});
    /* In case no keeper ever attaches. */
    int64_t end_ms = config->ttl_ms ?: config->throwaway * REMOTE_END_ABANDONED_MS;
    mux_call(mux, GUEST_REQUEST(ping, .end_ms = end_ms), BUILD_MS, NULL, NULL);
    mux_call(mux, json_pack("{s:s}", "op", "hello"), BUILD_MS, on_hello, &greeting);
    loop_until(&greeting.done);
    mux_destroy(mux);
    return greeting.failed ? -1 : 0;
}

static int open_folder(struct visitor *visitor, struct error *err)
{
    visitor->site.dir_fd = open(visitor->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return visitor->site.dir_fd < 0 ? fail_errno(err, "cannot open %s", visitor->folder) : 0;
}

/* A pool's spare may have been claimed since, as a sandbox that lasts. */
static bool is_abandoned(const struct placement *placement, struct site *site)
{
    struct stat launched;
    return fstatat(site->dir_fd, CONFIG_FILE, &launched, 0) == 0 &&
           loop_wall_clock() - launched.st_mtime * 1000 > REMOTE_END_ABANDONED_MS &&
           site_load(site, IGNORE_ERROR) == 0 && site->settings->throwaway && !site->settings->spare &&
           !placement->is_running(site);
}

/* A throwaway sandbox that ended by itself could not delete its own files. */
static void clear_abandoned(const struct visitor *visitor)
{
    AUTO_FREE char *visitors = xasprintf("%s/visitors", visitor->site.state_root);
    AUTO_STRV char **ids = NULL;
    list_names(AT_FDCWD, visitors, &ids);
    for (char **id = ids; *id; id++) {
        AUTO_FREE char *path = xasprintf("%s/%s", visitors, *id);
        AUTO_SITE struct site site = {*id, visitor->site.state_root,
                                      open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
        if (is_abandoned(visitor->placement, &site) && visitor->placement->kill(&site, IGNORE_ERROR) == 0 &&
            visitor->placement->remove(&site, IGNORE_ERROR) == 0)
            remove_tree(AT_FDCWD, path, IGNORE_ERROR);
    }
}

/* The guest inherits our stderr, and the transport's command would not end while that stayed open. */
static int open_log(const struct site *site, struct error *err)
{
    AUTO_FD int log = openat(site->dir_fd, LOG_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return log < 0 || dup2(log, STDERR_FILENO) < 0 ? fail_errno(err, "cannot open " LOG_FILE) : 0;
}

static int launch(struct visitor *visitor, struct error *err)
{
    struct site *site = &visitor->site;
    if (site_configure(site, visitor->request.config, err) < 0)
        return -1;
    site->name = site->settings->name;
    struct site planned = *site;
    planned.dir_fd = -1;
    if (visitor->placement->check(&planned, err) < 0 ||
        make_folders(AT_FDCWD, visitor->folder, 0700, err) < 0 ||
        (site->dir_fd < 0 && open_folder(visitor, err) < 0) || visitor->placement->kill(site, err) < 0 ||
        json_write_file(site->dir_fd, CONFIG_FILE, visitor->request.config, false, err) < 0 ||
        open_log(site, err) < 0)
        return -1;
    int guest = visitor->placement->launch(site, err);
    if (guest < 0)
        return -1;
    if (await_build(stream_from_fd(guest), site->settings, err) == 0) {
        clear_abandoned(visitor);
        return 0;
    }
    visitor->placement->kill(site, IGNORE_ERROR);
    return -1;
}

static int probe(struct visitor *visitor, struct error *err)
{
    bool exists = visitor->answer.exists = visitor->site.dir_fd >= 0;
    bool running = visitor->answer.running = exists && visitor->placement->is_running(&visitor->site);
    if (exists && !running) /* what a guest that was killed has left; nobody asks once it counts as stopped */
        visitor->placement->kill(&visitor->site, err);
    return 0;
}

static int kill_all(struct visitor *visitor, struct error *err)
{
    return visitor->site.dir_fd < 0 ? 0 : visitor->placement->kill(&visitor->site, err);
}

static int remove_all(struct visitor *visitor, struct error *err)
{
    if (visitor->site.dir_fd < 0)
        return 0;
    return kill_all(visitor, err) ?: visitor->placement->remove(&visitor->site, err) ?: remove_tree(AT_FDCWD, visitor->folder, err);
}

static int open_profile(struct visitor *visitor, struct error *err)
{
    AUTO_FREE char *path = NULL;
    if (visitor->placement->open_profile(&visitor->site, visitor->request.profile ?: "", &path, err) < 0)
        return -1;
    visitor->answer.path = record_copy_text(&visitor->answer, path);
    return 0;
}

static int close_profile(struct visitor *visitor, struct error *err)
{
    return visitor->placement->close_profile(&visitor->site, err);
}

static int list_profiles(struct visitor *visitor, struct error *err)
{
    return profile_list(visitor->site.state_root, &visitor->answer.profiles, err);
}

static int remove_profile(struct visitor *visitor, struct error *err)
{
    return profile_remove(visitor->site.state_root, visitor->request.profile ?: "", err);
}

struct joint {
    struct stream *keeper, *guest;
    bool done;
};

/* A container engine passes on the end of our output only when we exit, so no half stays open. */
static void carry(void *context)
{
    struct joint *joint = context;
    stream_move(joint->keeper, joint->guest);
    stream_move(joint->guest, joint->keeper);
    joint->done = stream_gone(joint->keeper) ||
                  (stream_ended(joint->keeper) && stream_queued(joint->guest) == 0) ||
                  (stream_ended(joint->guest) && stream_queued(joint->keeper) == 0);
}

/* Returns the exit status, once either side has ended. */
static int attach(const struct placement *placement, const struct site *site)
{
    static struct joint joint;
    int guest = placement->connect(site, IGNORE_ERROR);
    if (guest < 0 || write_all(STDOUT_FILENO, REMOTE_END_MARK, strlen(REMOTE_END_MARK)) < 0)
        return EXIT_FAILURE;
    joint.guest = stream_from_fd(guest);
    joint.keeper = stream_from_fds(STDIN_FILENO, STDOUT_FILENO);
    stream_watch(joint.keeper, carry, &joint);
    stream_watch(joint.guest, carry, &joint);
    loop_until(&joint.done);
    return EXIT_SUCCESS;
}

static const struct {
    const char *name;
    int (*run)(struct visitor *visitor, struct error *err);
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
static int find_place(struct visitor *visitor, const char *mode, const char *id, struct error *err)
{
    visitor->placement = &local_placement;
    if (streq(mode, "adopt"))
        visitor->placement = adopt_placement(&visitor->site.state_root, err);
    else
        visitor->site.state_root = store_root(err);
    if (!visitor->site.state_root)
        return -1;
    visitor->folder = xasprintf("%s/visitors/%s", visitor->site.state_root, id);
    if (open_folder(visitor, err) < 0)
        return err->errnum == ENOENT ? 0 : -1;
    if (site_load(&visitor->site, err) == 0)
        visitor->site.name = visitor->site.settings->name;
    return 0;
}

static int perform(struct visitor *visitor, const char *operation, const json_t *request, struct error *err)
{
    if (!request || record_read(&remote_request_record, request, &visitor->request, NULL) < 0)
        return fail(err, ERR_INVALID_ARGUMENT,
                    "no request arrived: the command must attach stdin, as -i does");
    FOR_EACH(known, operations)
        if (streq(known->name, operation))
            return known->run(visitor, err);
    return fail(err, ERR_INTERNAL, "the guest knows no operation \"%s\"", operation);
}

int remote_end_main(const char *mode, const char *id, const char *operation)
{
    static struct visitor visitor;
    struct error err;
    visitor = (struct visitor){.site = {id, .dir_fd = -1}};
    site_configure(&visitor.site, NULL, NULL);
    int found = find_place(&visitor, mode, id, &err);
    if (streq(operation, "attach"))
        return found < 0 ? EXIT_FAILURE : attach(visitor.placement, &visitor.site);
    /* Not every transport passes on the end of the input, and podman loses our answer if any is left unread.
     */
    AUTO_JSON json_t *request = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
    getchar();
    if (found < 0 || perform(&visitor, operation, request, &err) < 0)
        visitor.answer.error = error_to_json(&err);
    AUTO_JSON json_t *answer = record_write(&remote_answer_record, &visitor.answer);
    AUTO_FREE char *line = json_dumps(answer, JSON_COMPACT);
    return printf("\n%s\n", line) < 0 || fflush(stdout) != 0;
}
