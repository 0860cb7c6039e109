/*
 * Download settings belong to the keeper, so a client's never reach the browser. They are answered here,
 * and the events that they ask for are slipped in between the browser's messages.
 */
#include "confined/gateway/cdp/cdp_traffic.h"

#include "confined/gateway/cdp/cdp_command.h"
#include "lib/base/text.h"
#include "lib/http/websocket_codec.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    EVENT_START = 256, /* holds the ids in an event about a session */
    SESSIONS_MAX = 4096,
    LISTENERS_MAX = 16,
    PARSED_MAX = 1 << 20,
    OWN_MAX = 16 << 20,
    SERVER_ERROR = -32000,
};

/* How far the browser's frames have come. */
struct position {
    uint8_t header[10];
    size_t header_length;
    uint64_t payload_left;
    bool continues; /* the message has another frame */
};

struct cdp_traffic {
    struct websocket_decoder *commands, *events;
    json_t *targets;   /* the target's id for each of this client's sessions; "" stands for none */
    json_t *listeners; /* the sessions that want events about downloads */
    bool downloads_blocked;
    struct position position;
    struct buf own; /* frames of ours that wait to go to the client */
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
        .listeners = json_object(),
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
    json_decref(traffic->listeners);
    buf_clear(&traffic->own);
    free(traffic);
}

size_t cdp_traffic_held(const struct cdp_traffic *traffic)
{
    return websocket_decoder_held(traffic->commands);
}

void cdp_traffic_block_downloads(struct cdp_traffic *traffic)
{
    traffic->downloads_blocked = true;
}

/* Steals `message`. */
static void tell_client(struct cdp_traffic *traffic, const char *session, json_t *message)
{
    if (*session)
        json_object_set_new(message, "sessionId", json_string(session));
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);
    json_decref(message);
    if (text && traffic->own.length <= OWN_MAX)
        websocket_encode(&traffic->own, WEBSOCKET_SERVER,
                         &(struct websocket_message){WEBSOCKET_TEXT, text, strlen(text)});
}

/* With no `refusal`, it succeeds. Returns false, for a rule to return. */
static bool answer(struct cdp_traffic *traffic, const struct cdp_command *command, const char *refusal)
{
    json_t *message = json_pack("{so*}", "id", command->has_id ? json_integer(command->id) : NULL);
    if (refusal)
        json_object_set_new(message, "error", json_pack("{si ss}", "code", SERVER_ERROR, "message", refusal));
    else
        json_object_set_new(message, "result", json_object());
    tell_client(traffic, command->session, message);
    return false;
}

/* Returns whether the command goes on to the browser. `params` is NULL if they could not be read. */
typedef bool rule_fn(struct cdp_traffic *traffic, const struct cdp_command *command, const json_t *params);

static bool note_activation(struct cdp_traffic *traffic, const struct cdp_command *command,
                            const json_t *params)
{
    const char *target = after_prefix(command->method, "Page.")
                             ? json_get_string(traffic->targets, command->session, NULL)
                             : json_get_string(params, "targetId", NULL);
    if (target)
        traffic->activated(traffic->context, target);
    return true;
}

/* Clients send this as they connect, and give up if it fails. */
static bool feign_download_setting(struct cdp_traffic *traffic, const struct cdp_command *command,
                                   const json_t *params)
{
    if (!json_get_bool(params, "eventsEnabled"))
        json_object_del(traffic->listeners, command->session);
    else if (json_object_size(traffic->listeners) < LISTENERS_MAX)
        json_object_set_new(traffic->listeners, command->session, json_true());
    return answer(traffic, command, NULL);
}

static bool refuse_if_downloads_blocked(struct cdp_traffic *traffic, const struct cdp_command *command,
                                        const json_t *params)
{
    return !traffic->downloads_blocked || answer(traffic, command, "not allowed with --no-downloads");
}

static rule_fn check_wrapped;

static const struct rule {
    const char *method;
    rule_fn *fn;
} rules[] = {
    {"Page.bringToFront", note_activation},
    {"Target.activateTarget", note_activation},
    {"Browser.setDownloadBehavior", feign_download_setting},
    {"Page.setDownloadBehavior", feign_download_setting},
    {"Target.exposeDevToolsProtocol", refuse_if_downloads_blocked},
    {"Target.openDevTools", refuse_if_downloads_blocked},
    {"Target.sendMessageToTarget", check_wrapped},
};

static rule_fn *find_rule(const char *method)
{
    FOR_EACH(rule, rules)
        if (streq(rule->method, method))
            return rule->fn;
    return NULL;
}

static bool check_wrapped(struct cdp_traffic *traffic, const struct cdp_command *command,
                          const json_t *params)
{
    const json_t *text = json_object_get(params, "message");
    if (json_is_string(text)) {
        struct cdp_command inner = cdp_command_scan(json_string_value(text), json_string_length(text));
        rule_fn *rule = find_rule(inner.method);
        if (!inner.unclear && (!rule || rule == note_activation))
            return true;
    }
    return answer(traffic, command, "this message cannot be sent wrapped: attach with flatten set to true");
}

static bool may_pass(struct cdp_traffic *traffic, const struct websocket_message *message)
{
    if (message->kind != WEBSOCKET_TEXT && message->kind != WEBSOCKET_BINARY)
        return true;
    struct cdp_command command = cdp_command_scan(message->data, message->length);
    if (command.unclear)
        return answer(traffic, &command, "a command must be plain JSON, with one method and no comments");
    rule_fn *rule = find_rule(command.method);
    if (!rule)
        return true;
    AUTO_JSON json_t *whole = message->length <= PARSED_MAX
                                  ? json_loadb(message->data, message->length, JSON_REJECT_DUPLICATES, NULL)
                                  : NULL;
    return rule(traffic, &command, json_object_get(whole, "params"));
}

int cdp_traffic_from_client(struct cdp_traffic *traffic, const char *data, size_t length, struct buf *frames,
                            struct error *err)
{
    struct websocket_message message;
    int got;
    while ((got = websocket_decode(traffic->commands, &data, &length, &message, err)) > 0)
        if (may_pass(traffic, &message))
            websocket_encode(frames, WEBSOCKET_CLIENT, &message);
    return got;
}

bool cdp_traffic_announce_download(struct cdp_traffic *traffic, const char *method, json_t *params)
{
    const char *session;
    json_t *unused;
    json_object_foreach(traffic->listeners, session, unused)
        tell_client(traffic, session, json_pack("{ss sO*}", "method", method, "params", params));
    return json_object_size(traffic->listeners) > 0;
}

int cdp_traffic_own_messages(struct cdp_traffic *traffic, bool has_room, struct buf *frames,
                             struct error *err)
{
    if (traffic->own.length > OWN_MAX)
        return fail(err, ERR_TOO_LARGE, "it left over %d MiB of messages unread", OWN_MAX >> 20);
    const struct position *at = &traffic->position;
    if (has_room && at->header_length == 0 && at->payload_left == 0 && !at->continues) {
        *frames = traffic->own;
        traffic->own = (struct buf){0};
    }
    return 0;
}

/* The decoder reads ahead, so it cannot tell whether the bytes passed on end with a whole message. */
static void advance(struct position *at, const char *data, size_t length)
{
    for (const char *end = data + length; data < end;) {
        size_t skipped = MIN(at->payload_left, (size_t)(end - data));
        at->payload_left -= skipped;
        data += skipped;
        if (data == end)
            return;
        at->header[at->header_length++] = (uint8_t)*data++;
        unsigned size = at->header[1] & 0x7f;
        size_t whole = size == 127 ? 10 : size == 126 ? 4 : 2;
        if (at->header_length < whole)
            continue;
        at->payload_left = whole == 2 ? size : 0;
        for (size_t i = 2; i < whole; i++)
            at->payload_left = at->payload_left << 8 | at->header[i];
        if (at->header[1] & 0x80) /* a mask, which the decoder refuses only once it has come */
            at->payload_left = UINT64_MAX;
        if ((at->header[0] & 0x0f) < WEBSOCKET_CLOSE)
            at->continues = !(at->header[0] & 0x80);
        at->header_length = 0;
    }
}

/* Chromium writes members in the order that the protocol declares them. */
static void watch_event(struct cdp_traffic *traffic, const char *start)
{
    const char *event = after_prefix(start, "{\"method\":\"Target.");
    char session[64], target[64];
    if (!event)
        return;
    if (sscanf(event, "detachedFromTarget\",\"params\":{\"sessionId\":\"%63[^\"]", session) == 1) {
        json_object_del(traffic->targets, session);
        json_object_del(traffic->listeners, session);
    } else if (sscanf(event,
                      "attachedToTarget\",\"params\":{\"sessionId\":\"%63[^\"]\","
                      "\"targetInfo\":{\"targetId\":\"%63[^\"]",
                      session, target) == 2 &&
               json_object_size(traffic->targets) < SESSIONS_MAX) {
        json_object_set_new(traffic->targets, session, json_string(target));
    }
}

int cdp_traffic_from_browser(struct cdp_traffic *traffic, const char *data, size_t length, struct error *err)
{
    struct websocket_message message;
    int got;
    advance(&traffic->position, data, length);
    while ((got = websocket_decode(traffic->events, &data, &length, &message, err)) > 0)
        watch_event(traffic, message.data);
    return got;
}
