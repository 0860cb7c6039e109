/* The table of what a keeper may ask. */
#include "host/monitor/handlers.h"

#include "host/monitor/children.h"
#include "host/monitor/secrets.h"
#include "host/sandbox/monitor_start.h"
#include "host/sandbox/permit.h"
#include "lib/base/file.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/io/descriptor.h"
#include "lib/io/waiters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CANCEL_MS = 2000,
    RESOLVERS_MAX = 32, /* twice a keeper's, as those that it has let go take a moment to end */
};

enum manner {
    AT_ONCE,
    HANDS_OVER, /* the handler returns a descriptor */
    BY_ITSELF,  /* unless it fails, the handler has taken over the channel */
    SLOW_REACH, /* These run in a forked child, one of each kind at a time: a later one cancels the earlier.
                 */
    SLOW_PROFILE,
    SLOW_CHROMIUM,
    SLOW_CODE_SERVER,
    MANNER_COUNT
};

static struct {
    const struct site *site;
    struct mux *mux;
    int calls_fd, handover_fd;
    loop_fn *hung_up;
    int64_t handed_over;
    size_t resolvers;
    struct slow {
        struct child *child;
        struct channel *channel;
        int answer_fd;
    } slow[MANNER_COUNT];
} keeper;

/* TERM lets the child take its ssh or kubectl along, which could make a sandbox after we have removed it. */
static void on_slow_cancelled(void *context, json_t *result, const struct error *err)
{
    struct slow *slow = context;
    child_end(TAKE(slow->child), CANCEL_MS);
    close_fd(&slow->answer_fd);
}

static void cancel_slow(struct slow *slow)
{
    if (!slow->child)
        return;
    on_slow_cancelled(slow, NULL, NULL);
    channel_fail(slow->channel, FAILURE(ERR_UNAVAILABLE, "a later request cut this one short"));
}

static void requests_cancel(void)
{
    FOR_EACH(slow, keeper.slow)
        cancel_slow(slow);
    guest_hang_up();
}

static void on_slow_exit(void *context, int status)
{
    struct slow *slow = context;
    struct error err;
    lseek(slow->answer_fd, 0, SEEK_SET);
    AUTO_JSON json_t *answer = json_loadfd(slow->answer_fd, 0, NULL);
    AUTO_FREE char *how = describe_wait_status(status);
    fail(&err, ERR_INTERNAL, "a child of the monitor %s", how);
    if (answer && status != 0)
        error_from_json(&err, answer);
    channel_answer(slow->channel, answer, answer && status == 0 ? NULL : &err);
    slow->child = NULL;
    close_fd(&slow->answer_fd);
}

/* With our descriptors it would hold the sandbox's lock and ports, were we killed. */
static _Noreturn void run_slow(request_fn *serve, struct request *request, int answer_fd)
{
    struct error err;
    struct site site = *request->site;
    int fds[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, site.dir_fd, answer_fd};
    sigset_t none;
    sigemptyset(&none);
    process_end_runs_on_term();
    if (setsid() < 0 || keep_descriptors(fds, COUNT(fds)) < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        _exit(EXIT_FAILURE);
    site.dir_fd = STDERR_FILENO + 1;
    request->site = &site;
    bool failed = serve(request, &err) < 0;
    json_dumpfd(failed ? error_to_json(&err) : request->result ?: json_object(), site.dir_fd + 1, JSON_COMPACT);
    _exit(failed);
}

static int start_slow(struct slow *slow, request_fn *serve, struct request *request, struct error *err)
{
    cancel_slow(slow);
    AUTO_FD int answer_fd = memfd_create("answer", MFD_CLOEXEC);
    pid_t pid = answer_fd < 0 ? -1 : fork();
    if (pid < 0)
        return fail_errno(err, "the monitor cannot fork");
    if (pid == 0)
        run_slow(serve, request, answer_fd);
    *slow = (struct slow){child_watch(pid, on_slow_exit, slow), request->channel, take_fd(&answer_fd)};
    channel_watch(request->channel, NULL, on_slow_cancelled, slow);
    return 0;
}

static void on_resolver_exit(void *context, int status)
{
    keeper.resolvers--;
}

static int serve_resolver(struct request *request, struct error *err)
{
    static const char *const variables[] = {"RES_OPTIONS", "LOCALDOMAIN", "HOSTALIASES", NULL};
    AUTO_FD_PAIR int pair[2] = {-1, -1};
    if (keeper.resolvers == RESOLVERS_MAX)
        return fail(err, ERR_UNAVAILABLE, "%d resolver processes are running already", RESOLVERS_MAX);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno(err, "cannot start a resolver process");
    AUTO_FREE char *program = install_path("libexec/hutch/hutch-resolver");
    AUTO_FREE char **env = spawn_environment(variables);
    const struct spawn spawn = {program, ARGV(program), env, (int[]){pair[1], STDERR_FILENO, STDERR_FILENO},
                                3};
    if (!child_watch(spawn_program(&spawn, err), on_resolver_exit, NULL))
        return -1;
    keeper.resolvers++;
    return take_fd(&pair[0]);
}

static void on_secrets_refreshed(void *context, json_t *view)
{
    AUTO_FREE struct channel **channel = context;
    if (*channel)
        channel_reply(*channel, json_incref(view));
}

static int serve_secrets(struct request *request, struct error *err)
{
    struct channel **channel = NEW(struct channel *);
    *channel = request->channel;
    waiters_track(channel);
    secrets_refresh(on_secrets_refreshed, channel);
    return 0;
}

static int cancel_and_end(struct request *request, struct error *err)
{
    requests_cancel();
    return serve_end(request, err);
}

static const struct row {
    const char *op;
    request_fn *serve;
    const struct record *members;
    enum manner manner;
} rows[] = {
    {"store", serve_store, &monitor_store_record},
    {"change", serve_change, &monitor_change_record},
    {"lend_chromium", serve_lend_chromium, &monitor_program_record, SLOW_CHROMIUM},
    {"lend_code_server", serve_lend_code_server, &monitor_program_record, SLOW_CODE_SERVER},
    {"open_profile", serve_open_profile, &monitor_name_record, SLOW_PROFILE},
    {"close_profile", serve_close_profile, NULL, SLOW_PROFILE},
    {"artifact_create", serve_artifact_create, &monitor_artifact_record, HANDS_OVER},
    {"artifact_rename", serve_artifact_rename, &monitor_artifact_record},
    {"artifact_remove", serve_artifact_remove, &monitor_artifact_record},
    {"downloads_room", serve_downloads_room},
    {"journal", serve_journal, &monitor_journal_record, HANDS_OVER},
    {"resolver", serve_resolver, NULL, HANDS_OVER},
    {"secrets", serve_secrets, NULL, BY_ITSELF},
    {"bridge", serve_bridge, &monitor_name_record, BY_ITSELF},
    {"reach", serve_reach, &monitor_reach_record, SLOW_REACH},
    {"attach", serve_attach, NULL, HANDS_OVER},
    {"end", cancel_and_end, &monitor_end_record},
};

static int serve_row(const struct row *row, struct request *request, struct error *err)
{
    if (row->manner >= SLOW_REACH)
        return start_slow(&keeper.slow[row->manner], row->serve, request, err);
    int outcome = row->serve(request, err);
    if (outcome >= 0 && row->manner == HANDS_OVER) {
        AUTO_FD int fd = outcome;
        if (descriptor_send(keeper.handover_fd, fd, ++keeper.handed_over) < 0)
            return fail_errno(err, "cannot hand the keeper a descriptor");
        request->result = request->result ?: json_object();
        json_object_set_new(request->result, "descriptor", json_integer(keeper.handed_over));
    }
    if (outcome >= 0 && row->manner != BY_ITSELF)
        channel_reply(request->channel, TAKE(request->result));
    return outcome;
}

static void on_request(void *context, struct channel *channel, json_t *json)
{
    struct error err;
    struct request request = {keeper.site, keeper.mux, channel};
    const struct row *row = rows;
    while (row < rows + COUNT(rows) && !streq(row->op, json_get_string(json, "op", "")))
        row++;
    permits_collect(MONITOR_PERMITS_FD);
    fail(&err, ERR_DENIED, "the monitor of sandbox \"%s\" does not do that", keeper.site->name);
    if (row == rows + COUNT(rows) || guest_was_erased() ||
        (row->members && record_read(row->members, json, &request.store, &err) < 0) ||
        serve_row(row, &request, &err) < 0)
        channel_fail(channel, &err);
    record_clear(&request.store);
    json_decref(request.result);
}

static void on_closed(void *context, const struct error *why)
{
    requests_cancel();
    mux_destroy(TAKE(keeper.mux));
    close_fd(&keeper.handover_fd);
    keeper.hung_up(NULL);
}

void requests_drain(void)
{
    if (mux_is_open(keeper.mux))
        shutdown(keeper.calls_fd, SHUT_RD);
}

void requests_serve(const struct site *site, int calls_fd, int handover_fd, loop_fn *hung_up)
{
    keeper.site = site;
    keeper.calls_fd = calls_fd;
    keeper.handover_fd = handover_fd;
    keeper.hung_up = hung_up;
    keeper.mux = mux_create(stream_from_fd(calls_fd),
                            &(struct mux_setup){MUX_CALLEE, MONITOR_JSON_MAX, on_request, on_closed});
}
