#include "confined/tools/browser/cdp.h"

#include "lib/base/foreign_json.h"
#include "lib/base/text.h"
#include "lib/http/websocket.h"

#include <assert.h>
#include <sys/queue.h>

enum {
    PARSED_MAX = 16 << 20,
    BACKLOG_MAX = 64 << 20, /* of calls that the browser has not read */
};

struct cdp_call {
    TAILQ_ENTRY(cdp_call) link;
    struct cdp *cdp; /* NULL once it has failed */
    int id;
    char *session, *method;
    struct error *failure;
    struct timer *timer;
    cdp_done_fn *done;
    void *context;
};

struct cdp_subscription {
    TAILQ_ENTRY(cdp_subscription) link;
    const char *method;
    cdp_event_fn *fn; /* NULL once it has ended */
    void *context;
};

struct cdp {
    struct websocket *websocket; /* NULL once lost or closed */
    struct error *closed;
    int last_id;
    TAILQ_HEAD(, cdp_call) calls;
    TAILQ_HEAD(, cdp_subscription) subscriptions;
    bool stalled; /* the backlog passed its limit, so nothing more is sent */
    bool dispatching, destroyed;
    cdp_lost_fn *lost;
    void *context;
};

static void unlist(struct cdp_call *call)
{
    if (call->cdp)
        TAILQ_REMOVE(&call->cdp->calls, call, link);
    call->cdp = NULL;
}

void cdp_cancel(struct cdp_call *call)
{
    if (!call)
        return;
    unlist(call);
    timer_destroy(call->timer);
    free(call->session);
    free(call->method);
    free(call->failure);
    free(call);
}

static void finish(struct cdp_call *call, json_t *result, const struct error *err)
{
    unlist(call);
    call->done(call->context, result, err);
    cdp_cancel(call);
}

static void fail_soon(struct cdp_call *call, const struct error *why)
{
    unlist(call);
    call->failure = NEW(struct error);
    *call->failure = *why;
    timer_start(call->timer, 0);
}

static void on_call_timer(void *context)
{
    struct cdp_call *call = context;
    finish(call, NULL,
           call->failure ?: FAILURE(ERR_TIMEOUT, "the browser did not answer %s in time", call->method));
}

static int send_call(struct cdp *cdp, const char *session, const char *method, json_t *params)
{
    cdp->last_id = cdp->last_id % INT32_MAX + 1; /* Chromium takes 32 bits */
    AUTO_JSON json_t *message = json_pack("{si ss ss* so*}", "id", cdp->last_id, "method", method,
                                          "sessionId", session, "params", params);
    if (cdp->websocket && websocket_queued(cdp->websocket) > BACKLOG_MAX)
        cdp->stalled = true;
    if (!cdp->websocket || cdp->stalled)
        return cdp->last_id;
    AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);
    assert(text);
    websocket_send(cdp->websocket, WEBSOCKET_TEXT, text, strlen(text));
    return cdp->last_id;
}

void cdp_send(struct cdp *cdp, const char *session, const char *method, json_t *params)
{
    send_call(cdp, session, method, params);
}

json_t *cdp_auto_attach_params(const char *type, bool hold)
{
    return json_pack("{sb sb sb s[{ss}]}", "autoAttach", true, "waitForDebuggerOnStart", hold, "flatten",
                     true, "filter", "type", type);
}

struct cdp_call *cdp_call(struct cdp *cdp, const char *session, const char *method, json_t *params,
                          int64_t milliseconds, cdp_done_fn *done, void *context)
{
    struct cdp_call *call = NEW(struct cdp_call);
    *call = (struct cdp_call){
        .cdp = cdp,
        .id = send_call(cdp, session, method, params),
        .session = xstrdup(session ?: ""),
        .method = xstrdup(method),
        .timer = timer_new(on_call_timer, call),
        .done = done,
        .context = context,
    };
    TAILQ_INSERT_TAIL(&cdp->calls, call, link);
    if (cdp->closed)
        fail_soon(call, cdp->closed);
    else
        timer_start(call->timer, milliseconds);
    return call;
}

void cdp_subscribe(struct cdp *cdp, const char *method, cdp_event_fn *fn, void *context)
{
    struct cdp_subscription *subscription = NEW(struct cdp_subscription);
    *subscription = (struct cdp_subscription){.method = method, .fn = fn, .context = context};
    TAILQ_INSERT_TAIL(&cdp->subscriptions, subscription, link);
}

/* Frees what was given up, unless a dispatch may still use it. */
static void sweep(struct cdp *cdp)
{
    if (cdp->dispatching)
        return;
    for (struct cdp_subscription *each = TAILQ_FIRST(&cdp->subscriptions), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (!each->fn || cdp->destroyed) {
            TAILQ_REMOVE(&cdp->subscriptions, each, link);
            free(each);
        }
    }
    if (cdp->destroyed) {
        free(cdp->closed);
        free(cdp);
    }
}

void cdp_unsubscribe(struct cdp *cdp, const void *context)
{
    struct cdp_subscription *each;
    TAILQ_FOREACH(each, &cdp->subscriptions, link)
        if (each->context == context)
            each->fn = NULL;
    sweep(cdp);
}

/* Chromium never answers the calls of a session that has ended. */
static void on_detached(void *context, const char *parent, json_t *params)
{
    struct cdp *cdp = context;
    const char *session = json_get_string(params, "sessionId", "");
    const struct error *err = FAILURE(ERR_NOT_FOUND, "the tab or frame was closed");
    for (struct cdp_call *call = TAILQ_FIRST(&cdp->calls), *next; call && *session; call = next) {
        next = TAILQ_NEXT(call, link);
        if (streq(call->session, session))
            fail_soon(call, err);
    }
}

/* An answer that is only {"data": BASE64}, as a screenshot is, needs no parser. */
static json_t *read_image(const char *after_id)
{
    const char *data = after_prefix(after_id, ",\"result\":{\"data\":\"");
    if (!data)
        return NULL;
    size_t length = strspn(data, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=");
    if (!after_prefix(data + length, "\"}"))
        return NULL;
    return json_pack("{s{so}}", "result", "data", json_stringn_nocheck(data, length));
}

static bool is_too_large(const struct websocket_message *message)
{
    return message->length > PARSED_MAX || json_has_too_many_values(message->data, message->length);
}

static void receive_answer(struct cdp *cdp, const struct websocket_message *message, const char *id_text)
{
    char *after_id;
    long id = strtol(id_text, &after_id, 10);
    struct cdp_call *call = TAILQ_FIRST(&cdp->calls);
    while (call && call->id != id)
        call = TAILQ_NEXT(call, link);
    if (!call)
        return;

    AUTO_JSON json_t *answer = read_image(after_id);
    bool too_large = !answer && is_too_large(message);
    if (!answer && !too_large)
        answer = json_load_foreign(message->data, message->length);
    json_t *result = json_object_get(answer, "result");
    if (json_is_object(result)) {
        finish(call, result, NULL);
        return;
    }
    struct error err;
    if (too_large)
        fail(&err, ERR_TOO_LARGE, "the browser's answer to %s is over %d MiB or %d values", call->method,
             PARSED_MAX >> 20, FOREIGN_VALUES_MAX);
    else
        fail(&err, ERR_UNAVAILABLE, "%s failed: %s", call->method,
             json_get_string(json_object_get(answer, "error"), "message", "the answer is unreadable"));
    finish(call, NULL, &err);
}

static void receive_event(struct cdp *cdp, const struct websocket_message *message, const char *method)
{
    AUTO_JSON json_t *event = NULL;
    struct cdp_subscription *each;
    TAILQ_FOREACH(each, &cdp->subscriptions, link) {
        const char *rest = each->fn && !cdp->closed ? after_prefix(method, each->method) : NULL;
        if (!rest || *rest != '"')
            continue;
        if (!event && (is_too_large(message) || !(event = json_load_foreign(message->data, message->length))))
            return;
        each->fn(each->context, json_get_string(event, "sessionId", NULL), json_object_get(event, "params"));
    }
}

static void on_closed(void *context, const struct error *why)
{
    struct cdp *cdp = context;
    websocket_destroy(TAKE(cdp->websocket));
    cdp->lost(cdp->context, why);
}

/* Chromium writes the id or the method first, so what nobody waits for is never parsed. */
static void on_message(void *context, const struct websocket_message *message)
{
    struct cdp *cdp = context;
    if (cdp->stalled) {
        on_closed(cdp, FAILURE(ERR_UNAVAILABLE, "the browser has stopped reading calls"));
        return;
    }
    const char *rest;
    cdp->dispatching = true;
    if ((rest = after_prefix(message->data, "{\"id\":")))
        receive_answer(cdp, message, rest);
    else if ((rest = after_prefix(message->data, "{\"method\":\"")))
        receive_event(cdp, message, rest);
    cdp->dispatching = false;
    sweep(cdp);
}

struct cdp *cdp_connect(struct stream *stream, const char *path, size_t message_max, bool lasting,
                        cdp_lost_fn *lost, void *context)
{
    struct cdp *cdp = NEW(struct cdp);
    TAILQ_INIT(&cdp->calls);
    TAILQ_INIT(&cdp->subscriptions);
    cdp->lost = lost;
    cdp->context = context;
    struct websocket_setup setup = {.message_max = message_max,
                                    .truncate = lasting,
                                    .message = on_message,
                                    .closed = on_closed,
                                    .context = cdp};
    cdp->websocket = websocket_connect(stream, "127.0.0.1", path, &setup);
    cdp_subscribe(cdp, "Target.detachedFromTarget", on_detached, cdp);
    return cdp;
}

void cdp_close(struct cdp *cdp, const struct error *why)
{
    if (cdp->closed)
        return;
    cdp->closed = NEW(struct error);
    *cdp->closed = *why;
    websocket_destroy(TAKE(cdp->websocket));
    while (!TAILQ_EMPTY(&cdp->calls))
        fail_soon(TAILQ_FIRST(&cdp->calls), why);
}

void cdp_destroy(struct cdp *cdp)
{
    assert(cdp->closed);
    cdp->destroyed = true;
    sweep(cdp);
}
