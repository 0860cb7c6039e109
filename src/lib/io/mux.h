/*
 * Many channels over one stream: between the CLI and a keeper, and between a keeper and its guest.
 * docs/protocol.md has the frames. The peer may be hostile.
 *
 * A channel is one request and its one answer. Until the answer, both sides may send JSON messages.
 * It also has two lanes, byte streams with flow control of their own, which may outlive the answer.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/io/stream.h"

enum {
    LANE_MAIN,
    LANE_STDERR,
    LANE_COUNT
};
enum mux_side {
    MUX_CALLER,
    MUX_CALLEE
}; /* the two ends of a stream must differ */

struct mux;
struct channel;

struct mux_setup {
    enum mux_side side;
    size_t json_max; /* the largest request, message or answer to accept; it may hold 1/32 as many values */
    /* The peer opened a channel: answer or watch it before returning. With NULL, all are refused. */
    void (*request)(void *context, struct channel *channel, json_t *request);
    /* The stream ended, or the peer broke the protocol. The owner should destroy the mux. May be NULL. */
    void (*closed)(void *context, const struct error *why);
    void *context;
    size_t peer_json_max; /* if set, a request over it fails here, and the peer need not hang up */
};

enum {
    MUX_GUEST_JSON_MAX = 16 << 20, /* a guest's json_max */
    MUX_KEEPER_JSON_MAX = 4 << 20, /* a keeper's for its guest, on which it hangs up over more */
};

/* Takes over the stream. */
struct mux *mux_create(struct stream *stream, const struct mux_setup *setup);
/* Open channels then fail, from the loop. What was already sent is still delivered. Accepts NULL. */
void mux_destroy(struct mux *mux);
/* False once the stream has ended, even before `closed` says so. Accepts NULL. */
bool mux_is_open(const struct mux *mux);

/*
 * The end of a channel, after which its pointer is invalid. The opener gets `result`, an object, or `err`.
 * The other side gets only `err`, with errnum ECANCELED if the opener cancelled, and another if the
 * stream was lost. JSON given to any callback is borrowed.
 */
typedef void channel_done_fn(void *context, json_t *result, const struct error *err);
typedef void channel_message_fn(void *context, json_t *message);

/* Functions that take JSON to send steal the reference. With a NULL or dead mux, the channel just fails. */
struct channel *channel_open(struct mux *mux, json_t *request);
/* Either callback may be NULL. */
void channel_watch(struct channel *channel, channel_message_fn *message, channel_done_fn *done,
                   void *context);
/* For the side that answers: the next answer is not sent, but goes to `fn`, which then has the channel. */
typedef void channel_intercept_fn(void *context, struct channel *channel, json_t *result,
                                  const struct error *err);
void channel_intercept(struct channel *channel, channel_intercept_fn *fn, void *context);
/* Cancels the channel, and reports ERR_TIMEOUT to `done`, unless it is answered in time. */
void channel_deadline(struct channel *channel, int64_t milliseconds);
/* False once the stream is lost or the peer has closed the channel, even before `done` says so. */
bool channel_connected(const struct channel *channel);
void channel_send(struct channel *channel, json_t *message);
/*
 * Claims a lane, once. The caller owns the stream and closes it in its own time. A lane still unclaimed
 * when the channel ends is closed. One that breaks after a failed answer has that as its stream_error().
 */
struct stream *channel_lane(struct channel *channel, int index);

/* Each of these gives the channel up; no callback follows. A NULL result is {}. */
void channel_reply(struct channel *channel, json_t *result);
void channel_fail(struct channel *channel, const struct error *err);
/* Answers with what a done callback was given: `err` if set, else `result`, which stays borrowed. */
void channel_answer(struct channel *channel, json_t *result, const struct error *err);
/* For the opener. Accepts NULL. */
void channel_cancel(struct channel *channel);

/* Opens a channel with a deadline and a done callback. The result serves to cancel it. */
struct channel *mux_call(struct mux *mux, json_t *request, int64_t milliseconds, channel_done_fn *done,
                         void *context);
/* Opens a channel only for its main lane. A failed answer shows as the stream's error. */
struct stream *mux_dial(struct mux *mux, json_t *request);
