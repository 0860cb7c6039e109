/* Stands in for a guest or a keeper. It takes any request, and a script says what becomes of the newest. */
#pragma once

#include "script.h"

#include "lib/io/mux.h"

#include <sys/queue.h>

struct callee_request {
    LIST_ENTRY(callee_request) link;
    struct channel *channel;
    struct stream *lanes[LANE_COUNT];
};

struct callee_link {
    LIST_ENTRY(callee_link) link;
    struct mux *mux;
};

static struct {
    LIST_HEAD(, callee_link) links;
    LIST_HEAD(, callee_request) requests;
    void (*check)(const json_t *request); /* optional */
} callee;

static inline void callee_forget(struct callee_request *request, void (*give_up)(struct stream *stream))
{
    LIST_REMOVE(request, link);
    FOR_EACH(lane, request->lanes)
        give_up(*lane);
    free(request);
}

static inline void callee_on_cancelled(void *request, json_t *result, const struct error *err)
{
    callee_forget(request, stream_abort);
}

static inline void callee_drain(void *lane)
{
    const char *data;
    stream_consume(lane, stream_peek(lane, &data));
}

static inline void callee_on_request(void *context, struct channel *channel, json_t *message)
{
    REQUIRE(json_get_string(message, "op", NULL));
    if (callee.check)
        callee.check(message);
    struct callee_request *request = NEW(struct callee_request);
    request->channel = channel;
    for (int i = 0; i < LANE_COUNT; i++) {
        request->lanes[i] = channel_lane(channel, i);
        stream_watch(request->lanes[i], callee_drain, request->lanes[i]);
    }
    channel_watch(channel, NULL, callee_on_cancelled, request);
    LIST_INSERT_HEAD(&callee.requests, request, link);
}

/* Returns the caller's end of a new connection. */
static inline struct mux *callee_connect(void)
{
    struct stream *near, *far;
    stream_pair(&near, &far);
    struct callee_link *link = NEW(struct callee_link);
    link->mux = mux_create(far, &(struct mux_setup){MUX_CALLEE, MUX_GUEST_JSON_MAX, callee_on_request});
    LIST_INSERT_HEAD(&callee.links, link, link);
    return mux_create(near, &(struct mux_setup){MUX_CALLER, MUX_KEEPER_JSON_MAX});
}

static inline void callee_hang_up(const char *rest)
{
    for (struct callee_link *link; (link = LIST_FIRST(&callee.links));) {
        LIST_REMOVE(link, link);
        mux_destroy(link->mux);
        free(link);
    }
    settle();
}

static inline void callee_send(int lane, struct bytes bytes)
{
    if (!LIST_EMPTY(&callee.requests))
        stream_write(LIST_FIRST(&callee.requests)->lanes[lane], bytes.data, bytes.length);
}

static inline void callee_write(const char *rest)
{
    AUTO_BUF struct buf bytes = {0};
    append_unescaped(&bytes, bytes_of_text(rest));
    callee_send(LANE_MAIN, bytes_of(&bytes));
}

static inline void callee_line(const char *rest)
{
    callee_send(LANE_MAIN, bytes_of_text(rest));
    callee_send(LANE_MAIN, bytes_of_text("\n"));
}

static inline void callee_complain(const char *rest)
{
    callee_send(LANE_STDERR, bytes_of_text(rest));
}

static inline void callee_say(const char *rest)
{
    AUTO_JSON json_t *message = json_of(rest);
    if (json_is_object(message) && !LIST_EMPTY(&callee.requests))
        channel_send(LIST_FIRST(&callee.requests)->channel, TAKE(message));
}

/* An answer with "error" is a failure, and one with "broken" leaves its lanes unfinished. */
static inline void callee_reply(const char *rest)
{
    struct callee_request *request = LIST_FIRST(&callee.requests);
    AUTO_JSON json_t *answer = json_of(rest);
    if (!request || !json_is_object(answer))
        return;
    struct error err;
    error_from_json(&err, json_object_get(answer, "error"));
    channel_answer(request->channel, answer, json_object_get(answer, "error") ? &err : NULL);
    callee_forget(request, json_get_bool(answer, "broken") ? stream_abort : stream_close);
}

static const struct verb callee_verbs[] = {
    {"reply", callee_reply},
    {"say", callee_say},
    {"write", callee_write},
    {"line", callee_line},
    {"complain", callee_complain},
    {"hang-up", callee_hang_up},
    {0},
};
