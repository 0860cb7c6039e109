/*
 * A lane of a channel, as a stream. Each side may send only what the other has granted, so a slow reader
 * stalls its own lane alone. Windows start small and grow for readers that keep up, from a budget that
 * the whole mux shares. A peer gets that back by closing a channel whose input we still hold, so they also
 * stop growing while the process is crowded with stalled output.
 */
#include "lib/io/mux_internal.h"

#include <malloc.h>
#include <sys/param.h>

enum {
    WINDOW_FIRST = 32 << 10,
    WINDOW_MAX = 512 << 10,
    EXTRA_WINDOW_MAX = 16 << 20,
    DATA_FRAME_MAX = 256 << 10,
};

static void send_frame(struct lane *lane, enum frame_type type, size_t value, const void *payload)
{
    struct frame frame = {.type = type, .lane = lane->index, .channel = lane->channel->id, .value = value};
    mux_send(lane->channel->mux, frame, payload);
}

static size_t lane_send(struct stream *stream, const struct iovec *parts, int count)
{
    struct lane *lane = (struct lane *)stream;
    struct mux *mux = lane->channel->mux;
    size_t sent = 0;
    for (const struct iovec *part = parts; part < parts + count; part++) {
        for (size_t at = 0; at < part->iov_len;) {
            size_t length = MIN(MIN(part->iov_len - at, lane->may_send), (size_t)DATA_FRAME_MAX);
            if (length == 0)
                return sent;
            if (mux_congested(mux)) {
                mux->lanes_waiting = true;
                return sent;
            }
            send_frame(lane, FRAME_DATA, length, (const char *)part->iov_base + at);
            lane->may_send -= length;
            at += length;
            sent += length;
        }
    }
    return sent;
}

static void lane_consumed(struct stream *stream, size_t length)
{
    struct lane *lane = (struct lane *)stream;
    struct mux *mux = lane->channel->mux;
    lane->consumed += length;
    if (!mux || stream->input_ended || stream->closed || lane->consumed < lane->window / 2)
        return;
    size_t credit = lane->consumed;
    if (lane->window < WINDOW_MAX && mux->extra_window + lane->window <= EXTRA_WINDOW_MAX &&
        !streams_crowded()) {
        mux->extra_window += lane->window;
        credit += lane->window;
        lane->window *= 2;
        lane->carried_bulk = lane->window == WINDOW_MAX;
    }
    lane->consumed = 0;
    lane->may_receive += credit;
    send_frame(lane, FRAME_CREDIT, credit, NULL);
}

static void lane_end(struct stream *stream)
{
    send_frame((struct lane *)stream, FRAME_END, 0, NULL);
}

static void lane_unwanted(struct stream *stream)
{
    if (!stream->input_ended)
        send_frame((struct lane *)stream, FRAME_STOP, 0, NULL);
}

static void return_window(struct lane *lane)
{
    if (lane->channel->mux)
        lane->channel->mux->extra_window -= lane->window - WINDOW_FIRST;
    lane->window = WINDOW_FIRST;
}

static void lane_destroy(struct stream *stream, bool aborted)
{
    struct lane *lane = (struct lane *)stream;
    if (aborted)
        send_frame(lane, FRAME_RESET, 0, NULL);
    return_window(lane);
    channel_lane_closed(lane->channel, lane->index);
    /* The loop lets malloc hoard free buffers, which would weigh on a sandbox that is idle again. */
    if (lane->carried_bulk)
        malloc_trim(0);
    free(lane);
}

static const struct stream_backend backend = {
    .send = lane_send,
    .consumed = lane_consumed,
    .end = lane_end,
    .unwanted = lane_unwanted,
    .destroy = lane_destroy,
};

struct lane *lane_get(struct channel *channel, int index)
{
    if (channel->lanes[index] || channel->claimed[index])
        return channel->lanes[index];
    struct lane *lane = channel->lanes[index] = NEW(struct lane);
    stream_init(&lane->stream, &backend);
    lane->channel = channel;
    lane->index = index;
    lane->may_send = lane->may_receive = lane->window = WINDOW_FIRST;
    if (!channel->mux)
        lane_orphan(lane, channel->failure);
    return lane;
}

int lane_receive_data(struct lane *lane, const char *data, size_t length)
{
    if (length > lane->may_receive || lane->stream.input_ended)
        return -1;
    lane->may_receive -= length;
    buf_append(&lane->stream.input, data, length);
    stream_wake(&lane->stream);
    return 0;
}

void lane_receive(struct lane *lane, const struct frame *frame)
{
    switch (frame->type) {
    case FRAME_CREDIT:
        lane->may_send += frame->value;
        stream_flush(&lane->stream);
        break;
    case FRAME_END:
        stream_input_ended(&lane->stream, NULL);
        break;
    case FRAME_STOP:
        stream_output_gone(&lane->stream);
        break;
    default:
        stream_input_ended(&lane->stream,
                           lane->channel->failure
                               ?: FAILURE(ERR_UNAVAILABLE, "the other side broke off the connection"));
        stream_output_gone(&lane->stream);
    }
}

void lane_orphan(struct lane *lane, const struct error *why)
{
    return_window(lane);
    stream_input_ended(&lane->stream, why);
    stream_output_gone(&lane->stream);
}
