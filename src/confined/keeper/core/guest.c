/* The keeper's end of the stream to the guest. All that arrives here is hostile. */
#include "confined/gateway/gateway.h"
#include "confined/keeper/core/bridge.h"
#include "confined/keeper/core/ca_install.h"
#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/operations.h"
#include "confined/keeper/core/reconnect.h"
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/services.h"
#include "confined/proxy/egress.h"
#include "lib/base/text.h"
#include "lib/filetree/tree.h"
#include "model/placement.h"
#include "model/protocol/launch.h"

#include <stdio.h>

enum {
    HELLO_MS = 30000,
    TEXT_MAX = 1024,
    TEXTS_MAX = 12,
};

static size_t answers_due; /* to the greeting */

static bool is_remote(const struct keeper *keeper)
{
    return !site_provides(&keeper->guest.site, PROVIDES_DIRECT_LINK);
}

static void accept_connection(struct keeper *keeper, struct channel *channel, json_t *request)
{
    RECORD_FROM(guest_accept, from, request);
    AUTO_JSON json_t *port = json_integer(from.port);
    struct stream *connection = channel_lane(channel, LANE_MAIN);
    channel_reply(channel, NULL);
    if (streq(from.tag, "proxy"))
        egress_serve_proxy(keeper->egress, connection);
    else if (streq(from.tag, "direct") && from.port > 0 && from.port <= UINT16_MAX)
        egress_serve_direct(keeper->egress, connection, from.host ?: "", (int)from.port);
    else if (streq(from.tag, "cdp"))
        gateway_serve_inside(keeper->gateway, connection);
    else if (streq(from.tag, "bridge"))
        bridge_serve(keeper, connection);
    else if (streq(from.tag, "host") && json_array_has(keeper->guest.site.settings->network.host_ports, port))
        egress_serve_host_port(keeper->egress, connection, (int)from.port);
    else
        stream_abort(connection);
}

static void on_request(void *context, struct channel *channel, json_t *request)
{
    const char *operation = json_get_string(request, "op", "");
    if (streq(operation, "accept")) {
        accept_connection(context, channel, request);
    } else if (streq(operation, "service_changed")) {
        RECORD_FROM(guest_service, news, request);
        services_process_changed(&news);
        channel_reply(channel, NULL);
    } else {
        channel_fail(channel, FAILURE(ERR_DENIED, "a guest cannot ask for that"));
    }
}

static void on_closed(void *context, const struct error *why)
{
    struct keeper *keeper = context;
    if (is_remote(keeper)) {
        reconnect_lost(keeper, why);
        return;
    }
    mux_destroy(TAKE(keeper->guest.mux));
    struct error err = *why;
    error_prefix(&err, "sandbox \"%s\" has stopped", keeper->guest.site.name);
    error_hint(&err, "hutch start %s", keeper->guest.site.name);
    keeper_fail(keeper, &err);
}

/* Cut short, it could end within a character, and no request could be made of it. */
static void note_text(char *out, size_t size, const char *text, const char *otherwise)
{
    snprintf(out, size, "%s", text && strlen(text) < size ? text : otherwise);
}

static const char *shorten(struct guest_isolation *owner, const char *text)
{
    AUTO_JSON json_t *start = text ? json_textn(text, strnlen(text, TEXT_MAX)) : NULL;
    return record_copy_text(owner, json_string_value(start));
}

/* `last` may be NULL. */
static const char *const *shorten_all(struct guest_isolation *owner, const char *const *texts,
                                      const char *last)
{
    const char **few = record_allocate(owner, (TEXTS_MAX + 2) * sizeof(*few));
    size_t count = 0;
    for (; texts && texts[count] && count < TEXTS_MAX; count++)
        few[count] = shorten(owner, texts[count]);
    few[count] = last;
    return few;
}

/*
 * The `isolation` of `status`: small, of known shape, and no more than the placement can have. `ls` joins the
 * status of all sandboxes, so one that was huge or deeply nested would spoil it for all.
 */
static json_t *believed_isolation(const struct guest_link *guest, const struct guest_greeting *hello)
{
    RECORD_FROM(guest_isolation, claim, hello->isolation);
    const char *warning = NULL;
    /* Where the workload can replace the guest, that must not be able to claim more than we know to hold. */
    if (is_adopted(&guest->site)) {
        claim.ids = "adopted";
        claim.namespaces = NULL;
        claim.seccomp = false;
        claim.caps = NULL;
        if (!site_provides(&guest->site, PROVIDES_POLICY))
            warning = "The place keeps its own network: programs can bypass the proxy, and whatever shares "
                      "its loopback can use the proxy, secrets and browser.";
    }
    claim.ids = shorten(&claim, claim.ids);
    claim.user = shorten(&claim, claim.user);
    claim.service_user = shorten(&claim, claim.service_user);
    claim.namespaces = shorten_all(&claim, claim.namespaces, NULL);
    claim.notes = shorten_all(&claim, claim.notes, warning);
    return record_write(&guest_isolation_record, &claim);
}

static void take_hello(struct keeper *keeper, const json_t *answer)
{
    RECORD_FROM(guest_greeting, hello, answer);
    if (is_remote(keeper))
        reconnect_established(keeper);
    struct guest_link *guest = &keeper->guest;
    note_text(guest->machine, sizeof(guest->machine), hello.machine, "");
    note_text(guest->workspace, sizeof(guest->workspace), hello.workspace, tree_places.workspace);
    note_text(guest->service_home, sizeof(guest->service_home), hello.service_home, tree_places.home);
    keeper->isolation = believed_isolation(guest, &hello);
    json_object_update(keeper->isolation, reconnect_isolation());
    services_greeted(hello.services);
    if (!pause_adopt(keeper, hello.paused_by))
        services_restore(hello.services);
    if (keeper->saved.stopping)
        keeper_stop(keeper);
}

/* Clients wait for all the answers to the greeting, in whatever order the guest gives them. */
static void count_answer(struct keeper *keeper)
{
    if (--answers_due == 0 && !keeper->cut_off)
        lifecycle_reach(&keeper->life, PHASE_GREETED);
}

static void on_hello(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    if (err && err->code == ERR_TIMEOUT && is_remote(keeper))
        reconnect_lost(keeper, err);
    else if (err)
        keeper_fail(keeper, err);
    else if (!keeper_is_stopping(keeper))
        take_hello(keeper, result);
    count_answer(keeper);
}

static void on_listening(void *context, json_t *result, const struct error *err)
{
    if (err)
        keeper_fail(context, err);
    count_answer(context);
}

static void listen_inside(struct keeper *keeper, json_int_t port, const char *tag)
{
    answers_due++;
    mux_call(keeper->guest.mux, GUEST_REQUEST(listen, .port = port, .tag = tag), HELLO_MS, on_listening,
             keeper);
}

static void greet(struct keeper *keeper, struct stream *stream)
{
    keeper->guest.mux = mux_create(stream, &(struct mux_setup){MUX_CALLER, MUX_KEEPER_JSON_MAX, on_request,
                                                               on_closed, keeper, MUX_GUEST_JSON_MAX});
    answers_due++;
    mux_call(keeper->guest.mux, keeper_hello_request(keeper), HELLO_MS, on_hello, keeper);
    size_t index;
    json_t *port;
    json_array_foreach(keeper->guest.site.settings->network.host_ports, index, port)
        listen_inside(keeper, json_integer_value(port), "host");
    if (keeper->guest.site.settings->repository)
        listen_inside(keeper, INSIDE_BRIDGE_PORT, "bridge");
    listen_inside(keeper, INSIDE_CDP_PORT, "cdp");
    listen_inside(keeper, EGRESS_PROXY_PORT, "proxy");
    ca_install(keeper);
    lifecycle_reach(&keeper->life, PHASE_CONNECTED);
}

static void forget_runtime(struct keeper *keeper)
{
    keeper_take_runtime(keeper, NULL);
    pause_note(keeper, NULL);
    monitor_store(STORED_RUNTIME, NULL, false, NULL, NULL);
    control_enforce(keeper);
    keeper_start_expiry(keeper);
}

void keeper_connect_guest(struct keeper *keeper)
{
    pause_note(keeper, keeper->saved.paused_by);
    if (is_remote(keeper))
        reconnect_begin(keeper, forget_runtime, greet);
    else
        greet(keeper, stream_from_fd(KEEPER_GUEST_FD));
}
