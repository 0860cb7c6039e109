#include "confined/keeper/core/dispatch.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/commands/command.h"
#include "confined/keeper/commands/operations.h"
#include "confined/keeper/core/ca_install.h"
#include "confined/keeper/core/lease.h"
#include "confined/keeper/core/operations.h"
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/services.h"
#include "lib/base/text.h"
#include "lib/io/listener.h"
#include "lib/io/waiters.h"
#include "model/arguments.h"
#include "model/operations/operations.h"
#include "model/protocol/guest.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static void handle_ping(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    channel_reply(client, NULL);
}

static void handle_dial(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(guest_dial, dial, arguments);
    struct error err;
    if (config_check_inside_port((int)dial.port, &err) < 0 ||
        gateway_check_port(keeper->gateway, (int)dial.port, &err) < 0)
        channel_fail(client, &err);
    else
        command_forward(keeper, client, "dial", arguments);
}

static void handle_port(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(args_port, args, arguments);
    struct error err;
    AUTO_FREE char *url = NULL;
    if (config_check_inside_port((int)args.port, &err) < 0 ||
        gateway_port_url(keeper->gateway, (int)args.port, &url, &err) < 0)
        channel_fail(client, &err);
    else
        channel_reply(client, json_pack("{ss}", "url", url));
}

static void handle_gateway(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(args_gateway, args, arguments);
    gateway_serve_relayed(keeper->gateway, channel_lane(client, LANE_MAIN), args.handle ?: "",
                          args.https_host);
    channel_reply(client, NULL);
}

static const struct binding {
    const char *operation;
    keeper_handler *handler; /* without one, a tool or a service serves it, or else the guest as it is */
    bool gives_status;       /* the handler's answer is added to the sandbox's status */
    bool checks_guest;       /* it may find nothing to ask of the guest, which must be alive all the same */
    bool own_errors;         /* they say more than why the sandbox takes no work */
} bindings[] = {
    {"ping", handle_ping},
    {"stop", handle_stop},
    {"start", .gives_status = true, .checks_guest = true},
    {"status", handle_status, .gives_status = true},
    {"renew", handle_renew},
    {"release", handle_release},
    {"claim", handle_claim},
    {"spare_hold", handle_spare_hold},
    {"spare_claim", handle_spare_claim, .gives_status = true},
    {"pause", handle_pause, .gives_status = true},
    {"resume", handle_resume, .gives_status = true},
    {"exec", handle_exec},
    {"command_start", handle_command_start},
    {"command_attach", handle_command_attach},
    {"command_input", handle_command_input},
    {"command_control", handle_command_control},
    {"command_list", handle_command_list},
    {"control", control_handle},
    {"dial", handle_dial},
    {"watcher_create", handle_watcher_create},
    {"watcher_take", handle_watcher_take},
    {"watcher_remove", handle_watcher_remove},
    {"net_allow", handle_net_allow},
    {"net_deny", handle_net_deny},
    {"net_rm", handle_net_rm},
    {"net_set", handle_net_set},
    {"net_log", handle_net_log},
    {"secrets_changed", handle_secrets_changed},
    {"shell_exec", tool_shell_exec},
    {"file_read", tool_file_read},
    {"file_write", tool_file_write},
    {"file_list", tool_file_list},
    {"port", handle_port},
    {"gateway", handle_gateway},
};

enum {
    FAREWELL_MS = 1000 /* for clients to read their last answers */
};

struct client {
    struct mux *mux;
    bool is_first;   /* the command that started the sandbox connects before anyone else can */
    bool is_awaited; /* it is in `count`, so a stop gives it time to read its last answer */
};

/* An operation, from its entry until it is served. */
struct call {
    struct ticket ticket;
    const struct operation *operation;
    struct channel *channel;
    json_t *arguments;
    bool checks_guest;
    struct channel *ping;
};

static struct {
    struct keeper *keeper;
    struct listener *listener; /* NULL once closed */
    struct timer *farewell;
    struct client self;
    struct waiters answered; /* whose answers must wait */
    bool has_had_one;
    size_t count;
} clients;

static const struct binding *find_binding(const struct operation *operation)
{
    static const struct binding start = {.gives_status = true, .checks_guest = true, .own_errors = true};
    static const struct binding with_own_errors = {.own_errors = true}, forward = {0};
    FOR_EACH(binding, bindings)
        if (streq(binding->operation, operation->name))
            return binding;
    enum service_verb verb = services_verb(operation->name);
    return verb == VERB_START ? &start : verb ? &with_own_errors : &forward;
}

static channel_intercept_fn complete;

static void complete_with_result(void *operation, struct channel *channel, json_t *result)
{
    complete(operation, channel, result, NULL);
}

static void complete_with_error(void *operation, struct channel *channel, json_t *error)
{
    struct error err;
    error_from_json(&err, error);
    complete(operation, channel, NULL, &err);
}

/*
 * A call that fails as the sandbox ends is told why that ends, and not which of its pipes broke first. For a
 * remote one that takes a moment to find out. And no client hears of what a crash could still undo, but for
 * commands and copies, which store nothing, and the operations that must work when all else hangs.
 */
static void complete(void *context, struct channel *channel, json_t *result, const struct error *err)
{
    const struct operation *operation = context;
    const struct binding *binding = find_binding(operation);
    struct keeper *keeper = clients.keeper;
    struct error why;
    bool needs_guest = operation->phase > PHASE_ANY && (err ? !binding->own_errors : binding->gives_status);
    bool is_refused = needs_guest && keeper_refusal(keeper, &why);
    if ((needs_guest && !is_refused && keeper->cut_off) ||
        (operation->phase > PHASE_GREETED && !operation->pipelined && keeper->saves_due)) {
        AUTO_JSON json_t *answer = err ? error_to_json(err) : json_incref(result);
        waiters_add(&clients.answered, channel, answer, err ? complete_with_error : complete_with_result,
                    context);
    } else if (is_refused && (binding->handler != handle_status || keeper_is_stopping(keeper))) {
        channel_fail(channel, &why);
    } else if (is_refused || (result && binding->gives_status)) {
        json_t *status = keeper_describe(keeper);
        json_object_update(status, result);
        channel_reply(channel, status);
    } else {
        channel_answer(channel, result, err);
    }
}

static void serve(const struct call *call)
{
    const char *name = call->operation->name;
    keeper_handler *handler = find_binding(call->operation)->handler;
    if (handler)
        handler(clients.keeper, call->channel, call->arguments);
    else if (services_verb(name))
        services_serve(name, call->channel, call->arguments);
    else
        command_forward(clients.keeper, call->channel, name, call->arguments);
}

static void destroy(struct call *call)
{
    json_decref(call->arguments);
    free(call);
}

static void on_pong(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    struct error why;
    call->ping = NULL;
    if (err && err->code == ERR_TIMEOUT) {
        fail_for_silence(clients.keeper, SILENCE_MS, &why);
        channel_fail(call->channel, &why);
        destroy(call);
    } else { /* much may have changed meanwhile */
        lifecycle_enqueue(&clients.keeper->life, &call->ticket);
        dispatch_advance();
    }
}

void dispatch_advance(void)
{
    const struct error *refusal;
    waiters_resume(&clients.answered);
    for (struct call *call; (call = (struct call *)lifecycle_next(&clients.keeper->life, &refusal));) {
        if (!refusal && call->checks_guest) {
            call->checks_guest = false;
            call->ping = mux_call(clients.keeper->guest.mux, GUEST_REQUEST(ping, .end_ms = -1), SILENCE_MS,
                                  on_pong, call);
            continue;
        }
        channel_watch(call->channel, NULL, NULL, NULL);
        if (refusal)
            channel_fail(call->channel, refusal);
        else
            serve(call);
        destroy(call);
    }
}

static void withdraw(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    if (call->ping)
        channel_cancel(call->ping);
    else
        lifecycle_withdraw(&clients.keeper->life, &call->ticket);
    destroy(call);
}

/* No program runs yet to take a signal, so the call ends as if that had died of it. */
static void on_early_message(void *context, json_t *message)
{
    struct call *call = context;
    RECORD_FROM(guest_control, control, message);
    if (control.signal <= 0 || control.signal >= NSIG)
        return;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        stream_close(channel_lane(call->channel, lane));
    channel_reply(call->channel,
                  RECORD_JSON(guest_exit, .exit_code = 128 + control.signal, .signal = control.signal));
    withdraw(call, NULL, NULL);
}

/* A keeper that was making way for a successor may since have been asked to stop. */
static void on_farewell_over(void *context)
{
    clients.keeper->finished = clients.keeper->has_stopped || clients.keeper->cut_off;
}

static void cease_awaiting(struct client *client)
{
    if (client->is_awaited && --clients.count == 0 && !clients.listener)
        on_farewell_over(NULL);
    client->is_awaited = false;
}

static void enter(void *context, struct channel *channel, json_t *request)
{
    struct client *client = context;
    struct keeper *keeper = clients.keeper;
    const char *name = json_get_string(request, "op", "");
    const struct operation *operation = operation_find(name);
    AUTO_JSON json_t *arguments = json_copy(request);
    json_object_del(arguments, "op");
    struct error err;
    if (!operation || operation->phase == PHASE_NONE) {
        fail(&err, ERR_NOT_FOUND, "this sandbox's keeper has no operation \"%s\"", name);
        error_hint(&err, "if Hutch was upgraded, stop the sandbox and start it again");
        channel_fail(channel, &err);
        return;
    }
    keeper->uses += !operation->while_paused && !client->is_first;
    /* A link's connection stays for as long as a page is open, which must not hold up a stop. */
    if ((streq(name, "gateway") || streq(name, "dial")) && clients.listener)
        cease_awaiting(client);
    if (operation_validate(operation, arguments, &err) < 0) {
        channel_fail(channel, &err);
        return;
    }
    struct call *call = NEW(struct call);
    bool by_agent = operation->flags & OP_AGENT, by_keeper = !by_agent && client == &clients.self;
    unsigned refused_by = (operation->while_paused ? 0 : CONDITION_PAUSED) |
                          (by_agent ? CONDITION_COMPUTER_FAILED : 0) |
                          (streq(name, "start") ? CONDITION_SET_UP_FAILED : 0);
    *call = (struct call){{operation->phase, operation->pipelined, refused_by},
                          operation,
                          channel,
                          TAKE(arguments),
                          .checks_guest =
                              !client->is_first && !by_keeper && find_binding(operation)->checks_guest};
    /* It may start Chromium, whose database a workload may have deleted. */
    if (operation->phase == PHASE_CA_BROWSER && !operation->while_paused &&
        services_verb(name) == VERB_START &&
        !lifecycle_refusal(&keeper->life, CONDITIONS_NO_GUEST | refused_by))
        ca_recheck(keeper);
    channel_intercept(channel, complete, (void *)operation);
    channel_watch(channel, on_early_message, withdraw, call);
    lifecycle_enqueue(&keeper->life, &call->ticket);
    dispatch_advance();
}

static void on_client_closed(void *context, const struct error *why)
{
    struct client *client = context;
    mux_destroy(client->mux);
    if (client->is_first)
        lease_begin(clients.keeper);
    cease_awaiting(client);
    free(client);
}

static void on_connection(void *context, int fd)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        peer.uid != geteuid()) {
        close(fd);
        return;
    }
    struct client *client = NEW(struct client);
    client->mux = mux_create(stream_from_fd(fd), &(struct mux_setup){MUX_CALLEE, CLIENT_JSON_MAX, enter,
                                                                     on_client_closed, client});
    client->is_first = !clients.has_had_one;
    clients.has_had_one = true;
    client->is_awaited = true;
    clients.count++;
}

void dispatch_open(struct keeper *keeper)
{
    struct stream *own_end, *other_end;
    stream_pair(&own_end, &other_end);
    keeper->self = mux_create(own_end, &(struct mux_setup){MUX_CALLER, CLIENT_JSON_MAX});
    clients.self.mux =
        mux_create(other_end, &(struct mux_setup){MUX_CALLEE, CLIENT_JSON_MAX, enter, NULL, &clients.self});
    clients.keeper = keeper;
    clients.listener = listener_create(MONITOR_LISTEN_FD, on_connection, NULL);
}

void dispatch_close(void)
{
    /* After a stop, those who have connected get the reason, and later callers wait for the lock. */
    if (clients.listener && clients.keeper->has_stopped) {
        for (int fd; (fd = accept4(MONITOR_LISTEN_FD, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;)
            on_connection(NULL, fd);
        shutdown(MONITOR_LISTEN_FD, SHUT_RDWR);
    }
    listener_destroy(TAKE(clients.listener));
    clients.farewell = clients.farewell ?: timer_new(on_farewell_over, NULL);
    timer_start(clients.farewell, clients.count ? FAREWELL_MS : 0);
}
