/* The stream to the keeper, the table of its requests, `hello` and `shutdown`. */
#include "inside/guest/server.h"

#include "inside/guest/files/file_requests.h"
#include "inside/guest/files/repair.h"
#include "inside/guest/net/listen.h"
#include "inside/guest/process/child.h"
#include "inside/guest/process/procfs.h"
#include "inside/guest/process/program.h"
#include "inside/guest/process/services.h"
#include "inside/guest/requests.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/tree.h"
#include "lib/io/listener.h"

#include <signal.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    DEFAULT_GRACE_MS = 10000,
    KILL_AGAIN_MS = 20,
    KEEPER_SILENCE_MS = 60000,
    RECHECK_MS = 1000,
};

static struct guest_setup guest;
static struct mux *keeper;
static bool shutting_down, is_shut_down;
static json_t *killed; /* the names of the programs that outlasted the grace */
static struct channel *shutdown_call;
static struct timer *grace;
static struct timer *patience;
static int64_t last_ping;

static int hello_request(struct channel *channel, json_t *request, struct error *err)
{
    if (program_set_shared_env(json_object_get(request, "env"), err) < 0)
        return -1;
    struct utsname system;
    uname(&system);
    AUTO_JSON json_t *services = services_report();
    channel_reply(channel,
                  RECORD_JSON(guest_greeting, .isolation = guest.isolation, .paused_by = pause_method(),
                              .services = services, .machine = system.machine,
                              .workspace = tree_places.workspace, .service_home = program_service_home()));
    return 0;
}

/* When PID 1 exits, the kernel kills whatever is left in its namespace. */
static _Noreturn void leave(void *context)
{
    _exit(EXIT_SUCCESS);
}

/* A keeper that has asked for the shutdown may yet ask what was left. We leave when it hangs up. */
static void on_childless(void *context)
{
    if (!shutting_down || is_shut_down)
        return;
    if (!shutdown_call)
        leave(NULL);
    is_shut_down = true;
    timer_stop(grace);
    channel_reply(TAKE(shutdown_call), json_pack("{s:O*}", "killed", killed));
}

/*
 * Leaving would kill the rest too, but only after the kernel has dropped the locks by which the host sees
 * that the sandbox has ended. So the guest stays until it is childless.
 */
static void on_grace_over(void *context)
{
    killed = killed ?: procfs_name_all();
    procfs_signal_all(SIGKILL);
    timer_start(grace, KILL_AGAIN_MS);
}

static void on_shutdown_abandoned(void *context, json_t *result, const struct error *err)
{
    if (shutdown_call == context)
        shutdown_call = NULL;
}

static int shutdown_request(struct channel *channel, json_t *request, struct error *err)
{
    if (is_shut_down)
        leave(NULL);
    if (pause_end(err) < 0)
        return -1;
    if (!shutting_down) {
        grace = timer_new(on_grace_over, NULL);
        services_expect_shutdown();
        procfs_signal_all(SIGTERM);
        procfs_signal_all(SIGCONT);
    }
    shutting_down = true;
    if (channel)
        channel_watch(shutdown_call = channel, NULL, on_shutdown_abandoned, channel);
    timer_start(grace, json_get_integer(request, "grace_ms", DEFAULT_GRACE_MS));
    if (!child_any_left())
        on_childless(NULL);
    return 0;
}

/* A keeper that is still there ends the sandbox itself, and in better order. */
static void on_patience_over(void *context)
{
    if ((keeper && loop_now() - last_ping < KEEPER_SILENCE_MS) ||
        shutdown_request(NULL, NULL, IGNORE_ERROR) < 0)
        timer_start(patience, RECHECK_MS);
}

static int ping_request(struct channel *channel, json_t *request, struct error *err)
{
    channel_reply(channel, NULL);
    RECORD_FROM(guest_ping, ping, request);
    if (ping.end_ms < 0)
        return 0;
    last_ping = loop_now();
    patience = patience ?: timer_new(on_patience_over, NULL);
    timer_stop(patience);
    if (ping.end_ms > 0)
        timer_start(patience, ping.end_ms);
    return 0;
}

static const struct {
    const char *op;
    guest_request_fn *handle;
    file_work_fn *work; /* instead */
} requests[] = {
    {"hello", hello_request},
    {"ping", ping_request},
    {"exec", exec_request},
    {"service_start", service_start_request},
    {"service_stop", service_stop_request},
    {"logs", logs_request},
    {"dial", dial_request},
    {"listen", listen_request},
    {"find", find_request},
    {"try_nesting", try_nesting_request},
    {"tree_put", .work = tree_put_work},
    {"tree_get", .work = tree_get_work},
    {"file_move", .work = file_move_work},
    {"file_offer", .work = file_offer_work},
    {"file_read", .work = file_read_work},
    {"file_write", .work = file_write_work},
    {"file_get", .work = file_get_work},
    {"file_put", .work = file_write_work},
    {"file_list", .work = file_list_work},
    {"file_stat", .work = file_stat_work},
    {"file_rename", .work = file_rename_work},
    {"file_remove", .work = file_remove_work},
    {"folder_make", .work = folder_make_work},
    {"folder_walk", .work = folder_walk_work},
    {"folder_watch", .work = folder_watch_work},
    {"pause", pause_request},
    {"resume", resume_request},
    {"usage", usage_request},
    {"leftovers", leftovers_request},
    {"shutdown", shutdown_request},
};

static int start_work(struct channel *channel, json_t *request, file_work_fn *work, struct error *err)
{
    RECORD_FROM(guest_file, file, request);
    struct confinement user;
    json_t *result = NULL;
    pid_t pid = program_find_user(file.user, &user, err) < 0 ? -1 : worker_fork(channel, &user, err);
    if (pid == 0)
        worker_exit(work(&file, &result, err), &result, err);
    if (pid > 0 && file.path && file.keep)
        repair_keep_file(file.path, file.keep);
    return pid < 0 ? -1 : 0;
}

static int dispatch(struct channel *channel, json_t *request, struct error *err)
{
    const char *op = json_get_string(request, "op", "");
    if (shutting_down && !streq(op, "shutdown") && !(is_shut_down && streq(op, "leftovers")))
        return fail(err, ERR_UNAVAILABLE, "the sandbox is stopping");
    FOR_EACH(row, requests)
        if (streq(row->op, op))
            return row->handle ? row->handle(channel, request, err)
                               : start_work(channel, request, row->work, err);
    fail(err, ERR_INVALID_ARGUMENT, "the guest knows no request \"%s\"", op);
    return error_hint(err, "if Hutch was upgraded, stop the sandbox and start it again");
}

static void on_request(void *context, struct channel *channel, json_t *request)
{
    struct error err;
    if (guest.failure)
        channel_fail(channel, guest.failure);
    else if (dispatch(channel, request, &err) < 0)
        channel_fail(channel, &err);
}

static void replace_keeper(struct mux *next)
{
    mux_destroy(keeper);
    keeper = next;
    listen_set_keeper(keeper);
    services_set_keeper(keeper);
}

static void on_closed(void *context, const struct error *why)
{
    if (guest.failure)
        _exit(EXIT_FAILURE);
    replace_keeper(NULL);
    if (guest.listen_fd < 0 || is_shut_down) /* no keeper can ever come, or has need to */
        leave(NULL);
}

static void attach(void *context, int fd)
{
    static const struct mux_setup setup = {MUX_CALLEE, MUX_GUEST_JSON_MAX, on_request, on_closed};
    replace_keeper(mux_create(stream_from_fd(fd), &setup));
}

_Noreturn void guest_serve(const struct guest_setup *setup)
{
    guest = *setup;
    raise_file_limit();

    child_reap_all(on_childless);
    attach(NULL, guest.stream_fd);
    if (guest.listen_fd >= 0)
        listener_create(guest.listen_fd, attach, NULL);
    for (;;)
        loop_turn();
}
