/* Frames: reading them from a hostile peer, and writing them. */
#include "lib/io/mux_internal.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
    PROTOCOL_VERSION = 1,
    CONGESTED = 256 << 10,      /* lanes wait while this much is queued */
    BACKLOG_MAX = 192 << 20,    /* a peer that never reads is dropped */
    UNREAD_ANSWERS_MAX = 65536, /* and much sooner if it goes on asking */
    ANSWER_MIN = 24,            /* bytes, with its channel's CLOSE */
};

void mux_send(struct mux *mux, struct frame frame, const void *payload)
{
    if (!mux || !mux->stream)
        return;
    size_t length = payload ? frame.value : 0;
    frame.channel = htole32(frame.channel);
    frame.value = htole32(frame.value);
    stream_write_two(mux->stream, &frame, sizeof(frame), payload, length);
    if (stream_queued(mux->stream) > BACKLOG_MAX)
        stream_wake(mux->stream);
}

static int append_json(const char *text, size_t length, void *out)
{
    buf_append(out, text, length);
    return 0;
}

void mux_send_json(struct mux *mux, enum frame_type type, uint32_t channel, json_t *json)
{
    AUTO_BUF struct buf text = {0};
    json_dump_callback(json, append_json, &text, JSON_COMPACT);
    json_decref(json);
    mux_send(mux, (struct frame){.type = type, .channel = channel, .value = text.length}, buf_text(&text));
}

bool mux_congested(const struct mux *mux)
{
    return stream_queued(mux->stream) >= CONGESTED;
}

bool mux_is_open(const struct mux *mux)
{
    return mux && mux->stream && !stream_ending(mux->stream) && !stream_gone(mux->stream);
}

struct channel *mux_find(struct mux *mux, uint32_t id)
{
    struct channel *channel;
    LIST_FOREACH(channel, &mux->buckets[id / 2 % MUX_BUCKETS], link)
        if (channel->id == id)
            return channel;
    return NULL;
}

static bool carries_json(const struct frame *frame)
{
    return frame->type >= FRAME_OPEN && frame->type <= FRAME_ERROR;
}

static int check_header(struct mux *mux, struct error *err)
{
    const struct frame *frame = &mux->frame;
    if (!mux->version_seen && frame->type == FRAME_VERSION && frame->value != PROTOCOL_VERSION) {
        fail(err, ERR_UNAVAILABLE, "the other side speaks protocol %u, and this Hutch speaks %d",
             frame->value, PROTOCOL_VERSION);
        return error_hint(err, "stop the sandbox and start it again");
    }
    if (frame->type < FRAME_VERSION || frame->type > FRAME_RESET || frame->lane >= LANE_COUNT ||
        frame->zero || mux->version_seen == (frame->type == FRAME_VERSION))
        return fail(err, ERR_UNAVAILABLE, "the other side does not speak Hutch's protocol");
    if (carries_json(frame) && frame->value > mux->setup.json_max)
        return fail(err, ERR_TOO_LARGE, "a message of %u bytes is over the limit of %zu", frame->value,
                    mux->setup.json_max);
    mux->version_seen = true;
    mux->payload_left = carries_json(frame) || frame->type == FRAME_DATA ? frame->value : 0;
    return 0;
}

static struct lane *frame_lane(struct mux *mux)
{
    struct channel *channel = mux_find(mux, mux->frame.channel);
    return channel ? lane_get(channel, mux->frame.lane) : NULL;
}

static int check_values(const struct buf *json, size_t json_max, struct error *err)
{
    size_t values_max = json_max / JSON_BYTES_PER_VALUE;
    if (json->length > values_max && json_count_values(json->data, json->length) > values_max)
        return fail(err, ERR_TOO_LARGE, "a message has more than %zu values", values_max);
    return 0;
}

int mux_send_request(struct mux *mux, uint32_t channel, json_t *request, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    json_dump_callback(request, append_json, &text, JSON_COMPACT);
    size_t limit = mux->setup.peer_json_max ?: SIZE_MAX;
    if (text.length > limit)
        return fail(err, ERR_TOO_LARGE, "a request of %zu bytes is over the limit of %zu", text.length,
                    limit);
    if (check_values(&text, limit, err) < 0)
        return -1;
    mux_send(mux, (struct frame){.type = FRAME_OPEN, .channel = channel, .value = text.length},
             buf_text(&text));
    return 0;
}

static int stopped_reading(struct error *err)
{
    return fail(err, ERR_UNAVAILABLE, "the other side has stopped reading");
}

static int dispatch(struct mux *mux, struct error *err)
{
    const struct frame *frame = &mux->frame;
    AUTO_JSON json_t *json = NULL;
    if (carries_json(frame)) {
        if (check_values(&mux->payload, mux->setup.json_max, err) < 0)
            return -1;
        json = json_loadb(buf_text(&mux->payload), mux->payload.length, JSON_ALLOW_NUL, NULL);
        buf_clear(&mux->payload);
        if (!json_is_object(json))
            return fail(err, ERR_UNAVAILABLE, "the other side sent something other than a JSON object");
    }

    /* A frame for an unknown channel is normal: it crossed our CLOSE. */
    struct channel *channel = mux_find(mux, frame->channel);
    if (frame->type == FRAME_OPEN) {
        if (channel || frame->channel % 2 == mux->next_id % 2)
            return fail(err, ERR_UNAVAILABLE, "the other side opened channel %u out of turn", frame->channel);
        mux->unread_answers = MIN(mux->unread_answers + 1, stream_queued(mux->stream) / ANSWER_MIN);
        if (mux->unread_answers > UNREAD_ANSWERS_MAX)
            return stopped_reading(err);
        channel_accept(mux, frame->channel, json);
    } else if (frame->type > FRAME_DATA) {
        struct lane *lane = frame_lane(mux);
        if (lane)
            lane_receive(lane, frame);
    } else if (channel && frame->type != FRAME_DATA && frame->type != FRAME_VERSION) {
        channel_receive(channel, frame->type, json);
    }
    return 0;
}

/* Takes the next piece of a header or a payload, and dispatches the frame if that completes it. */
static int read_piece(struct mux *mux, const char *data, size_t length, struct error *err)
{
    struct frame *frame = &mux->frame;
    if (mux->header_read < sizeof(*frame)) {
        length = MIN(length, sizeof(*frame) - mux->header_read);
        memcpy((char *)frame + mux->header_read, data, length);
        stream_consume(mux->stream, length);
        mux->header_read += length;
        if (mux->header_read < sizeof(*frame))
            return 0;
        frame->channel = le32toh(frame->channel);
        frame->value = le32toh(frame->value);
        if (check_header(mux, err) < 0)
            return -1;
    } else {
        length = MIN(length, mux->payload_left);
        struct lane *lane = frame->type == FRAME_DATA ? frame_lane(mux) : NULL;
        if (lane && lane_receive_data(lane, data, length) < 0)
            return fail(err, ERR_UNAVAILABLE, "the other side ignored flow control");
        if (carries_json(frame))
            buf_append(&mux->payload, data, length);
        stream_consume(mux->stream, length);
        mux->payload_left -= length;
    }
    if (mux->payload_left > 0)
        return 0;
    mux->header_read = 0;
    return dispatch(mux, err);
}

static void shut(struct mux *mux, const struct error *why, bool orderly)
{
    (orderly ? stream_close : stream_abort)(TAKE(mux->stream));
    buf_clear(&mux->payload);
    FOR_EACH(bucket, mux->buckets)
        while (!LIST_EMPTY(bucket))
            channel_orphan(LIST_FIRST(bucket), why);
}

/* Starts at another bucket each time, so that no lane can keep the stream to itself. */
static void resume_lanes(struct mux *mux)
{
    static size_t first;
    mux->lanes_waiting = false;
    for (size_t i = 0, start = first; i < MUX_BUCKETS; i++) {
        size_t bucket = (start + i) % MUX_BUCKETS;
        struct channel *channel;
        LIST_FOREACH(channel, &mux->buckets[bucket], link)
            FOR_EACH(lane, channel->lanes)
                if (*lane && stream_queued(&(*lane)->stream) > 0 && (*lane)->may_send > 0) {
                    if (!mux_congested(mux))
                        first = bucket + 1;
                    stream_flush(&(*lane)->stream);
                }
    }
}

static int lost(struct error *err)
{
    fail(err, ERR_UNAVAILABLE, "the connection to the sandbox was lost");
    err->errnum = ECONNRESET;
    return -1;
}

static void on_change(void *context)
{
    struct mux *mux = context;
    struct error err;
    int result = 0;
    const char *data;
    mux->dispatching = true;
    for (size_t length; result == 0 && mux->stream && (length = stream_peek(mux->stream, &data)) > 0;)
        result = read_piece(mux, data, length, &err);
    mux->dispatching = false;
    if (mux->destroyed) {
        free(mux);
        return;
    }

    if (result == 0 && stream_ended(mux->stream))
        result = lost(&err);
    if (result == 0 && stream_queued(mux->stream) > BACKLOG_MAX)
        result = stopped_reading(&err);
    if (result < 0) {
        shut(mux, &err, false);
        if (mux->setup.closed)
            mux->setup.closed(mux->setup.context, &err);
    } else if (mux->lanes_waiting && !mux_congested(mux)) {
        resume_lanes(mux);
    }
}

struct mux *mux_create(struct stream *stream, const struct mux_setup *setup)
{
    struct mux *mux = NEW(struct mux);
    mux->setup = *setup;
    mux->stream = stream;
    mux->next_id = setup->side == MUX_CALLER ? 1 : 2;
    stream_watch(stream, on_change, mux);
    mux_send(mux, (struct frame){.type = FRAME_VERSION, .value = PROTOCOL_VERSION}, NULL);
    return mux;
}

void mux_destroy(struct mux *mux)
{
    if (!mux)
        return;
    struct error err;
    lost(&err);
    shut(mux, &err, true);
    if (mux->dispatching)
        mux->destroyed = true;
    else
        free(mux);
}
