/* A channel's life: request, messages, answer. It is freed when it has ended and its lanes are closed. */
#include "lib/io/mux_internal.h"

#include <assert.h>
#include <errno.h>

enum {
    PEER_CHANNELS_MAX = 4096
};

static void send_bare(struct channel *channel, enum frame_type type, int lane)
{
    mux_send(channel->mux, (struct frame){.type = type, .lane = lane, .channel = channel->id}, NULL);
}

static struct channel *create(struct mux *mux, uint32_t id, bool opened_here)
{
    struct channel *channel = NEW(struct channel);
    *channel = (struct channel){.mux = mux, .id = id, .opened_here = opened_here, .held = true};
    if (mux) {
        LIST_INSERT_HEAD(&mux->buckets[id / 2 % MUX_BUCKETS], channel, link);
        mux->peer_channels += !opened_here;
    }
    return channel;
}

static void leave_mux(struct channel *channel)
{
    if (!channel->mux)
        return;
    LIST_REMOVE(channel, link);
    channel->mux->peer_channels -= !channel->opened_here;
    channel->mux = NULL;
}

static void channel_collect(struct channel *channel)
{
    if (channel->held || channel->reporting || channel->lanes[LANE_MAIN] || channel->lanes[LANE_STDERR])
        return;
    send_bare(channel, FRAME_CLOSE, 0);
    leave_mux(channel);
    free(channel->failure);
    free(channel);
}

static void keep_failure(struct channel *channel, const struct error *why)
{
    if (channel->failure)
        return;
    channel->failure = NEW(struct error);
    *channel->failure = *why;
}

/* Ends the request part of a channel, and with it the lanes that nobody claimed. */
static void release(struct channel *channel)
{
    timer_destroy(TAKE(channel->timer));
    bool lives_on = false;
    for (int i = 0; i < LANE_COUNT; i++)
        lives_on |= channel->claimed[i] && channel->lanes[i];
    for (int i = 0; i < LANE_COUNT; i++) {
        if (channel->claimed[i])
            continue;
        channel->claimed[i] = true;
        if (channel->lanes[i])
            stream_abort(&channel->lanes[i]->stream);
        else if (lives_on)
            send_bare(channel, FRAME_RESET, i);
    }
    channel->held = false;
    channel_collect(channel);
}

/* The callback comes first, so that it can still claim a lane. */
static void report(struct channel *channel, json_t *result, const struct error *err)
{
    timer_destroy(TAKE(channel->timer));
    channel->reporting = true;
    if (channel->done)
        channel->done(channel->context, result, err);
    channel->reporting = false;
    release(channel);
}

static void on_timer(void *context)
{
    struct channel *channel = context;
    if (channel->mux) {
        send_bare(channel, FRAME_CANCEL, 0);
        keep_failure(channel, FAILURE(ERR_TIMEOUT, "the sandbox did not answer within %.3g s",
                                      (double)channel->deadline_ms / 1000));
    }
    report(channel, NULL, channel->failure);
}

static void start_timer(struct channel *channel, int64_t milliseconds)
{
    if (!channel->timer)
        channel->timer = timer_new(on_timer, channel);
    timer_start(channel->timer, milliseconds);
}

void channel_orphan(struct channel *channel, const struct error *why)
{
    keep_failure(channel, why);
    FOR_EACH(lane, channel->lanes)
        if (*lane)
            lane_orphan(*lane, channel->failure);
    leave_mux(channel);
    if (channel->held && !channel->reporting)
        start_timer(channel, 0);
}

void channel_accept(struct mux *mux, uint32_t id, json_t *request)
{
    struct channel *channel = create(mux, id, false);
    if (mux->peer_channels > PEER_CHANNELS_MAX) {
        channel_fail(channel, FAILURE(ERR_UNAVAILABLE, "more than %d calls and connections are open at once",
                                      PEER_CHANNELS_MAX));
    } else if (!mux->setup.request) {
        channel_fail(channel, FAILURE(ERR_DENIED, "this side takes no requests"));
    } else {
        mux->setup.request(mux->setup.context, channel, request);
    }
}

void channel_receive(struct channel *channel, enum frame_type type, json_t *json)
{
    struct error err;
    if (type == FRAME_CLOSE) {
        fail(&err, ERR_UNAVAILABLE, "the other side closed the connection");
        channel_orphan(channel, &err);
    } else if (!channel->held) {
        return;
    } else if (type == FRAME_MESSAGE) {
        if (channel->message)
            channel->message(channel->context, json);
    } else if (channel->opened_here == (type == FRAME_CANCEL)) {
        return; /* an answer from the side that asked, or a cancel from the side that did not */
    } else if (type == FRAME_RESULT) {
        report(channel, json, NULL);
    } else {
        if (type == FRAME_ERROR) {
            error_from_json(&err, json);
        } else {
            fail(&err, ERR_UNAVAILABLE, "the call was cancelled");
            err.errnum = ECANCELED;
        }
        keep_failure(channel, &err);
        report(channel, NULL, &err);
    }
}

static struct channel *failed_channel(const struct error *why)
{
    struct channel *channel = create(NULL, 0, true);
    channel_orphan(channel, why);
    return channel;
}

struct channel *channel_open(struct mux *mux, json_t *request)
{
    AUTO_JSON json_t *owned = request;
    struct error err;
    if (!mux || !mux->stream) {
        fail(&err, ERR_UNAVAILABLE, "there is no connection to the sandbox");
        return failed_channel(&err);
    }
    while (mux_find(mux, mux->next_id)) /* only after the numbers have wrapped */
        mux->next_id += 2;
    if (mux_send_request(mux, mux->next_id, owned, &err) < 0)
        return failed_channel(&err);
    struct channel *channel = create(mux, mux->next_id, true);
    mux->next_id += 2;
    return channel;
}

void channel_watch(struct channel *channel, channel_message_fn *message, channel_done_fn *done, void *context)
{
    channel->message = message;
    channel->done = done;
    channel->context = context;
}

void channel_intercept(struct channel *channel, channel_intercept_fn *fn, void *context)
{
    channel->intercept = fn;
    channel->intercept_context = context;
}

void channel_deadline(struct channel *channel, int64_t milliseconds)
{
    channel->deadline_ms = milliseconds;
    if (channel->mux)
        start_timer(channel, milliseconds);
}

bool channel_connected(const struct channel *channel)
{
    return channel->mux != NULL;
}

void channel_send(struct channel *channel, json_t *message)
{
    mux_send_json(channel->mux, FRAME_MESSAGE, channel->id, message);
}

struct stream *channel_lane(struct channel *channel, int index)
{
    assert(!channel->claimed[index]);
    struct lane *lane = lane_get(channel, index);
    channel->claimed[index] = true;
    return &lane->stream;
}

/* A done callback that gives up its own channel, as shared clean-up code does, changes nothing. */
static void give_up(struct channel *channel, enum frame_type type, json_t *json)
{
    if (channel->reporting) {
        json_decref(json);
        return;
    }
    if (json)
        mux_send_json(channel->mux, type, channel->id, json);
    else
        send_bare(channel, type, 0);
    release(channel);
}

void channel_answer(struct channel *channel, json_t *result, const struct error *err)
{
    AUTO_JSON json_t *answer = err ? NULL : json_incref(result) ?: json_object();
    if (channel->intercept && !channel->reporting)
        TAKE(channel->intercept)(channel->intercept_context, channel, answer, err);
    else
        give_up(channel, err ? FRAME_ERROR : FRAME_RESULT, err ? error_to_json(err) : TAKE(answer));
}

void channel_reply(struct channel *channel, json_t *result)
{
    channel_answer(channel, result, NULL);
    json_decref(result);
}

void channel_fail(struct channel *channel, const struct error *err)
{
    channel_answer(channel, NULL, err);
}

void channel_cancel(struct channel *channel)
{
    if (channel)
        give_up(channel, FRAME_CANCEL, NULL);
}

struct channel *mux_call(struct mux *mux, json_t *request, int64_t milliseconds, channel_done_fn *done,
                         void *context)
{
    struct channel *channel = channel_open(mux, request);
    channel_watch(channel, NULL, done, context);
    channel_deadline(channel, milliseconds);
    return channel;
}

/* Nobody holds the channel of a dial, so it ends with its lane if no answer has come by then. */
struct stream *mux_dial(struct mux *mux, json_t *request)
{
    struct channel *channel = channel_open(mux, request);
    channel->only_lane = true;
    return channel_lane(channel, LANE_MAIN);
}

void channel_lane_closed(struct channel *channel, int index)
{
    channel->lanes[index] = NULL;
    if (channel->only_lane && index == LANE_MAIN && channel->held)
        channel_cancel(channel);
    else
        channel_collect(channel);
}
