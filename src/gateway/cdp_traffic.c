#include "gateway/cdp_traffic.h"

#include "base/foreign_json.h"
#include "base/text.h"
#include "http/websocket_codec.h"

#include <stdio.h>

enum {
    EVENT_START = 256, /* holds the ids in an event about a session */
    SESSIONS_MAX = 4096,
    WATCHED_COMMAND_MAX = 1024,
};

struct cdp_traffic {
    struct websocket_decoder *commands, *events;
    json_t *targets; /* the target's id for each of this client's sessions; "" stands for none */
    cdp_activated_fn *activated;
    void *context;
};

struct cdp_traffic *cdp_traffic_create(const char *target_id, cdp_activated_fn *activated, void *context)
{
    struct cdp_traffic *traffic = NEW(struct cdp_traffic);
    *traffic = (struct cdp_traffic){
        .commands = websocket_decoder_create(WEBSOCKET_CLIENT, CDP_COMMAND_MAX, false),
        .events = websocket_decoder_create(WEBSOCKET_SERVER, EVENT_START, true),
        .targets = json_pack("{so*}", "", target_id ? json_text(target_id) : NULL),
        .activated = activated,
        .context = context,
    };
    return traffic;
}

void cdp_traffic_destroy(struct cdp_traffic *traffic)
{
    if (!traffic)
        return;
    websocket_decoder_destroy(traffic->commands);
    websocket_decoder_destroy(traffic->events);
    json_decref(traffic->targets);
    free(traffic);
}

size_t cdp_traffic_held(const struct cdp_traffic *traffic)
{
    return websocket_decoder_held(traffic->commands);
}

static void watch_command(struct cdp_traffic *traffic, const struct websocket_message *message)
{
    if (message->length > WATCHED_COMMAND_MAX ||
        (!strstr(message->data, "bringToFront") && !strstr(message->data, "activateTarget")))
        return;
    AUTO_JSON json_t *command = json_load_foreign(message->data, message->length);
    const char *method = json_get_string(command, "method", ""), *target = NULL;
    if (streq(method, "Target.activateTarget"))
        target = json_get_string(json_object_get(command, "params"), "targetId", NULL);
    else if (streq(method, "Page.bringToFront"))
        target = json_get_string(traffic->targets, json_get_string(command, "sessionId", ""), NULL);
    if (target)
        traffic->activated(traffic->context, target);
}

int cdp_traffic_from_client(struct cdp_traffic *traffic, const char *data, size_t length, struct buf *frames,
                            struct error *err)
{
    struct websocket_message message;
    int got;
    while ((got = websocket_decode(traffic->commands, &data, &length, &message, err)) > 0) {
        watch_command(traffic, &message);
        websocket_encode(frames, WEBSOCKET_CLIENT, &message);
    }
    return got;
}

/* Chromium writes members in the order that the protocol declares them. */
static void watch_event(struct cdp_traffic *traffic, const char *start)
{
    const char *event = after_prefix(start, "{\"method\":\"Target.");
    char session[64], target[64];
    if (!event)
        return;
    if (sscanf(event, "detachedFromTarget\",\"params\":{\"sessionId\":\"%63[^\"]", session) == 1)
        json_object_del(traffic->targets, session);
    else if (sscanf(event,
                    "attachedToTarget\",\"params\":{\"sessionId\":\"%63[^\"]\","
                    "\"targetInfo\":{\"targetId\":\"%63[^\"]",
                    session, target) == 2 &&
             json_object_size(traffic->targets) < SESSIONS_MAX)
        json_object_set_new(traffic->targets, session, json_string(target));
}

int cdp_traffic_from_browser(struct cdp_traffic *traffic, const char *data, size_t length, struct error *err)
{
    struct websocket_message message;
    int got;
    while ((got = websocket_decode(traffic->events, &data, &length, &message, err)) > 0)
        watch_event(traffic, message.data);
    return got;
}
