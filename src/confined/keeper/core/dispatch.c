/* Clients of the keeper, and which handler serves each operation. Only the sandbox's owner can connect. */
#include "confined/gateway/gateway.h"
#include "confined/keeper/commands/commands.h"
#include "confined/keeper/commands/shell_tools.h"
#include "confined/keeper/commands/watchers.h"
#include "confined/keeper/core/ca_install.h"
#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/kits.h"
#include "confined/keeper/core/lease.h"
#include "confined/keeper/core/leftovers.h"
#include "confined/keeper/core/network.h"
#include "confined/keeper/core/pause.h"
#include "confined/keeper/core/reconnect.h"
#include "confined/keeper/core/secrets.h"
#include "confined/keeper/core/spare.h"
#include "confined/keeper/core/status.h"
#include "confined/keeper/core/stop.h"
#include "confined/keeper/core/waiters.h"
#include "confined/keeper/services/apps.h"
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/service.h"
#include "confined/keeper/services/tools.h"
#include "confined/tools/core/toolset.h"
#include "host/sandbox/config.h"
#include "host/sandbox/lease.h"
#include "host/sandbox/sandbox.h"
#include "lib/base/text.h"
#include "lib/io/listener.h"
#include "model/operations/operations.h"

#include <sys/socket.h>
#include <unistd.h>

static void handle_ping(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    channel_reply(client, NULL);
}

static void handle_start_unless_paused(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct error err;
    /* The `claim` that came before has failed, and nobody waited for its answer. */
    if (site_is_kept(&keeper->guest.site) && site_claim(&keeper->guest.site, NULL, &err) < 0)
        channel_fail(client, &err);
    else if (keeper_paused_by(keeper))
        channel_reply(client, keeper_describe(keeper));
    else
        handle_start(keeper, client, arguments);
}

json_t *keeper_exec_request(json_t *arguments)
{
    json_t *request = client_request("exec", arguments);
    json_object_del(request, "tty");
    if (json_get_bool(arguments, "tty"))
        json_object_set_new(request, "tty",
                            json_pack("{s:I, s:I}", "rows",
                                      (json_int_t)json_get_integer(arguments, "rows", 24), "columns",
                                      (json_int_t)json_get_integer(arguments, "columns", 80)));
    return request;
}

static void handle_exec(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    keeper_forward(keeper, client, keeper_exec_request(arguments));
}

static void handle_dial(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    int port = (int)json_get_integer(arguments, "port", 0);
    struct error err;
    if (config_check_inside_port(port, &err) < 0 || gateway_check_port(keeper->gateway, port, &err) < 0)
        channel_fail(client, &err);
    else
        keeper_forward(keeper, client, client_request("dial", arguments));
}

static void handle_port(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    int port = (int)json_get_integer(arguments, "port", 0);
    struct error err;
    AUTO_FREE char *url = NULL;
    if (config_check_inside_port(port, &err) < 0 || gateway_port_url(keeper->gateway, port, &url, &err) < 0)
        channel_fail(client, &err);
    else
        channel_reply(client, json_pack("{ss}", "url", url));
}

static void handle_gateway(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    gateway_serve_relayed(keeper->gateway, channel_lane(client, LANE_MAIN),
                          json_get_string(arguments, "handle", ""),
                          json_get_string(arguments, "https_host", NULL));
    channel_reply(client, NULL);
}

static void handle_browser_start(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    service_start(keeper, "browser", client, arguments);
}

static void handle_browser_stop(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    service_stop("browser", client);
}

static void handle_desktop_start(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    service_start(keeper, "desktop", client, arguments);
}

static void handle_desktop_stop(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    service_stop("desktop", client);
}

static void handle_ide_start(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    service_start(keeper, "ide", client, arguments);
}

static void handle_ide_stop(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    service_stop("ide", client);
}

enum moment {
    WHEN_GREETED,   /* once the guest has answered our greeting */
    WHEN_CONNECTED, /* the guest keeps requests in order, so these can follow the greeting at once */
    ALWAYS,
};

static const struct binding {
    const char *operation;
    keeper_handler *handler; /* NULL: the guest serves it as it is */
    enum moment moment;
    enum ca_stage trust; /* what the programs that it starts need of the sandbox's CAs */
    bool while_paused;   /* it needs no process inside to run */
} bindings[] = {
    {"ping", handle_ping, ALWAYS, .while_paused = true},
    {"stop", handle_stop, ALWAYS, .while_paused = true},
    {"apps_continue", handle_apps_continue, .trust = CA_BROWSER},
    {"start", handle_start_unless_paused, .trust = CA_BROWSER, .while_paused = true},
    {"status", handle_status, .while_paused = true},
    {"renew", handle_renew, ALWAYS, .while_paused = true},
    {"release", handle_release, .while_paused = true},
    {"claim", handle_claim, ALWAYS, .while_paused = true},
    {"spare_hold", handle_spare_hold},
    {"spare_claim", handle_spare_claim},
    {"pause", handle_pause, .trust = CA_BROWSER, .while_paused = true},
    {"resume", handle_resume, .while_paused = true},
    {"exec", handle_exec, WHEN_CONNECTED, CA_FILES},
    {"command_start", handle_command_start, WHEN_CONNECTED, CA_FILES},
    {"command_attach", handle_command_attach, .while_paused = true},
    {"command_input", handle_command_input},
    {"command_control", handle_command_control},
    {"command_list", handle_command_list, .while_paused = true},
    {"control", control_handle, .while_paused = true},
    {"logs", NULL, WHEN_CONNECTED, .while_paused = true},
    {"file_put"},
    {"file_get"},
    {"dial", handle_dial},
    {"file_stat"},
    {"file_rename"},
    {"file_remove"},
    {"folder_make"},
    {"folder_walk"},
    {"folder_watch"},
    {"watcher_create", handle_watcher_create},
    {"watcher_take", handle_watcher_take, .while_paused = true},
    {"watcher_remove", handle_watcher_remove, .while_paused = true},
    {"tree_put", NULL, WHEN_CONNECTED},
    {"tree_get", NULL, WHEN_CONNECTED},
    {"net_allow", handle_net_allow, .while_paused = true},
    {"net_deny", handle_net_deny, ALWAYS, .while_paused = true},
    {"net_rm", handle_net_rm, ALWAYS, .while_paused = true},
    {"net_set", handle_net_set, ALWAYS, .while_paused = true},
    {"net_log", handle_net_log, .while_paused = true},
    {"secrets_changed", handle_secrets_changed, .while_paused = true},
    {"shell_exec", tool_shell_exec, .trust = CA_FILES},
    {"file_read", tool_file_read},
    {"file_write", tool_file_write},
    {"file_list", tool_file_list},
    {"ide_start", handle_ide_start, .trust = CA_FILES},
    {"ide_stop", handle_ide_stop},
    {"port", handle_port},
    {"gateway", handle_gateway, .while_paused = true},
    {"browser_start", handle_browser_start, .trust = CA_CHECKED},
    {"browser_stop", handle_browser_stop},
    {"desktop_start", handle_desktop_start, .trust = CA_CHECKED},
    {"desktop_stop", handle_desktop_stop},
};

static struct {
    struct keeper *keeper;
    struct listener *listener;
    struct waiters early; /* requests that came before the greeting was answered */
    bool released, has_had_one;
    size_t count;
    loop_fn *drained;
    void *drained_context;
} clients;

struct client {
    struct mux *mux;
    bool is_first;   /* the command that started the sandbox connects before anyone else can */
    bool is_awaited; /* it is in `count`, so a stop gives it time to read its last answer */
};

bool keeper_refusal(const struct keeper *keeper, struct error *why)
{
    if (*keeper->failure.message) {
        *why = keeper->failure;
    } else if (reconnect_problem() && !keeper->stopping) {
        *why = *reconnect_problem();
        return true;
    } else if (keeper->stopping) {
        fail(why, ERR_UNAVAILABLE, "sandbox \"%s\" was stopped", keeper->guest.site.name);
        error_hint(why, "hutch start %s", keeper->guest.site.name);
    }
    return *keeper->failure.message || keeper->stopping;
}

static const struct binding *find_binding(const char *operation)
{
    FOR_EACH(binding, bindings)
        if (streq(binding->operation, operation))
            return binding;
    static const struct binding tool = {NULL, keeper_call_tool};
    return tool_find(operation) ? &tool : NULL;
}

static void on_request(void *context, struct channel *channel, json_t *request)
{
    struct keeper *keeper = clients.keeper;
    const char *name = json_get_string(request, "op", "");
    const struct operation *operation = operation_find(name);
    const struct binding *binding = find_binding(name);
    AUTO_JSON json_t *arguments = json_copy(request);
    json_object_del(arguments, "op");

    struct error err;
    if (!operation || !binding) {
        fail(&err, ERR_NOT_FOUND, "this sandbox's keeper has no operation \"%s\"", name);
        error_hint(&err, "if Hutch was upgraded, stop the sandbox and start it again");
        channel_fail(channel, &err);
    } else if (streq(name, "status") && !keeper->stopping && (reconnect_problem() || keeper->cut_off)) {
        channel_reply(channel, keeper_describe(keeper));
    } else if (operation_validate(operation, arguments, &err) < 0 ||
               (binding->moment != ALWAYS && keeper_refusal(keeper, &err)) ||
               (!binding->while_paused && pause_refusal(keeper, &err)) ||
               ((operation->flags & OP_AGENT) && apps_refusal(&err))) {
        channel_fail(channel, &err);
    } else if (!clients.released && (binding->moment == WHEN_GREETED ||
                                     (binding->moment == WHEN_CONNECTED && !keeper->guest.mux))) {
        waiters_add(&clients.early, channel, request, on_request, NULL);
    } else if (kits_defer(keeper, name, channel, request, on_request) ||
               ca_defer(binding->trust, channel, request, on_request, NULL)) {
        return;
    } else if (binding->handler == keeper_call_tool) {
        if (apps_defer(channel, request, on_request, NULL))
            return;
        AUTO_JSON json_t *tidy = client_request(name, arguments);
        keeper_call_tool(keeper, channel, tidy);
    } else if (binding->handler) {
        binding->handler(keeper, channel, arguments);
    } else {
        keeper_forward(keeper, channel, json_incref(request));
    }
}

static void cease_awaiting(struct client *client)
{
    if (!client->is_awaited)
        return;
    client->is_awaited = false;
    if (--clients.count == 0 && clients.drained)
        clients.drained(clients.drained_context);
}

/* A link's connection stays for as long as a page is open, which must not hold up a stop. */
static void on_client_request(void *context, struct channel *channel, json_t *request)
{
    const char *name = json_get_string(request, "op", "");
    const struct binding *binding = find_binding(name);
    const struct client *client = context;
    clients.keeper->uses += binding && !binding->while_paused && !client->is_first;
    if ((streq(name, "gateway") || streq(name, "dial")) && !clients.drained)
        cease_awaiting(context);
    on_request(NULL, channel, request);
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
    client->mux =
        mux_create(stream_from_fd(fd), &(struct mux_setup){MUX_CALLEE, CLIENT_JSON_MAX, on_client_request,
                                                           on_client_closed, client});
    client->is_first = !clients.has_had_one;
    clients.has_had_one = true;
    client->is_awaited = true;
    clients.count++;
}

void keeper_serve_clients(struct keeper *keeper)
{
    clients.keeper = keeper;
    clients.listener = listener_create(MONITOR_LISTEN_FD, on_connection, NULL);
}

void keeper_release_clients(struct keeper *keeper)
{
    clients.released = true;
    waiters_resume(&clients.early);
}

void keeper_refuse_clients(struct keeper *keeper)
{
    waiters_resume(&clients.early);
}

void keeper_drain_clients(loop_fn *fn, void *context)
{
    /* Those who have connected get the reason. Later callers are refused, and wait for the lock. */
    for (int fd; (fd = accept4(MONITOR_LISTEN_FD, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;)
        on_connection(NULL, fd);
    shutdown(MONITOR_LISTEN_FD, SHUT_RDWR);
    listener_destroy(TAKE(clients.listener));
    clients.drained = fn;
    clients.drained_context = context;
    if (clients.count == 0)
        fn(context);
}
