/* The buffering and the life cycle that all kinds of stream share. */
#include "lib/io/stream_backend.h"

#include <string.h>
#include <sys/param.h>

enum {
    OUTPUT_HIGH_WATER = 128 << 10,
    CROWDED = 16 << 20,
    CROWDED_HIGH_WATER = 16 << 10,
    STALLED_MS = 10 * 60 * 1000, /* how long a closed stream waits for a reader that takes nothing */
    LINGER_MS = 2000,
};

static size_t all_queued; /* by every stream of this process */

bool streams_crowded(void)
{
    return all_queued >= CROWDED;
}

static void queue_output(struct stream *stream, const char *data, size_t length)
{
    all_queued += length;
    buf_append(&stream->output, data, length);
}

static void drop_output(struct stream *stream, size_t length)
{
    all_queued -= length;
    buf_consume(&stream->output, length);
}

static void destroy(struct stream *stream, bool aborted)
{
    timer_destroy(stream->wake);
    timer_destroy(stream->give_up);
    buf_clear(&stream->input);
    drop_output(stream, stream->output.length);
    free(stream->error);
    stream->backend->destroy(stream, aborted);
}

static void on_give_up(void *context)
{
    struct stream *stream = context;
    destroy(stream, stream->output.length > 0);
}

static void wind_down(struct stream *stream)
{
    bool sent = stream->output.length == 0;
    bool breaks = stream->closure == STREAM_BROKEN;
    if (sent && (breaks || !stream->backend->lingers || stream->input_ended || stream->output_gone)) {
        destroy(stream, breaks);
        return;
    }
    stream_consume(stream, stream->input.length);
    if (!stream->give_up) {
        stream->give_up = timer_after(sent ? LINGER_MS : STALLED_MS, on_give_up, stream);
    }
}

static void on_wake(void *context)
{
    struct stream *stream = context;
    stream->wake_pending = false;
    if (stream->closed)
        wind_down(stream);
    else if (stream->fn)
        stream->fn(stream->context);
}

void stream_init(struct stream *stream, const struct stream_backend *backend)
{
    *stream = (struct stream){.backend = backend, .wake = timer_new(on_wake, stream)};
}

void stream_wake(struct stream *stream)
{
    if (!stream->wake_pending)
        timer_start(stream->wake, 0);
    stream->wake_pending = true;
}

void stream_watch(struct stream *stream, loop_fn *fn, void *context)
{
    stream->fn = fn;
    stream->context = context;
    stream_wake(stream);
}

size_t stream_peek(const struct stream *stream, const char **data)
{
    if (data)
        *data = buf_text(&stream->input);
    return stream->input.length;
}

void stream_consume(struct stream *stream, size_t length)
{
    if (length == 0)
        return;
    if (stream->tally)
        stream->tally->consumed += length;
    buf_consume(&stream->input, length);
    stream->backend->consumed(stream, length);
}

size_t stream_drain(struct stream *stream, struct buf *out, size_t limit)
{
    size_t length = stream->input.length, room = limit - out->length;
    buf_append(out, buf_text(&stream->input), length < room ? length : room);
    stream_consume(stream, length);
    return length;
}

bool stream_ended(const struct stream *stream)
{
    return stream->input_ended && stream->input.length == 0;
}

bool stream_ending(const struct stream *stream)
{
    return stream->input_ended;
}

const struct error *stream_error(const struct stream *stream)
{
    return stream->error;
}

int stream_write_errno(const struct stream *stream)
{
    return stream->write_errno;
}

void stream_input_ended(struct stream *stream, const struct error *why)
{
    if (stream->input_ended)
        return;
    stream->input_ended = true;
    if (why) {
        stream->error = NEW(struct error);
        *stream->error = *why;
    }
    stream_wake(stream);
}

void stream_output_gone(struct stream *stream)
{
    if (stream->output_gone)
        return;
    stream->output_gone = true;
    drop_output(stream, stream->output.length);
    stream_wake(stream);
}

void stream_write_two(struct stream *stream, const void *head, size_t head_length, const void *body,
                      size_t body_length)
{
    if (stream->output_gone || stream->ending || head_length + body_length == 0)
        return;
    if (stream->tally)
        stream->tally->written += head_length + body_length;
    const struct iovec parts[] = {{(void *)head, head_length}, {(void *)body, body_length}};
    size_t sent = stream->output.length == 0 ? stream->backend->send(stream, parts, body_length ? 2 : 1) : 0;
    if (stream->output_gone)
        return;
    FOR_EACH(part, parts) {
        if (sent < part->iov_len)
            queue_output(stream, (const char *)part->iov_base + sent, part->iov_len - sent);
        sent -= MIN(sent, part->iov_len);
    }
}

void stream_write(struct stream *stream, const void *data, size_t length)
{
    stream_write_two(stream, data, length, NULL, 0);
}

void stream_write_text(struct stream *stream, const char *text)
{
    stream_write(stream, text, strlen(text));
}

void stream_flush(struct stream *stream)
{
    if (stream->output.length > 0) {
        size_t sent =
            stream->backend->send(stream, &(struct iovec){stream->output.data, stream->output.length}, 1);
        if (sent == 0 || stream->output_gone)
            return;
        drop_output(stream, sent);
        timer_destroy(TAKE(stream->give_up));
        stream_wake(stream);
    }
    if (stream->ending && stream->output.length == 0 && !stream->end_sent &&
        stream->closure != STREAM_BROKEN) {
        stream->end_sent = true;
        stream->backend->end(stream);
    }
}

size_t stream_room(const struct stream *stream)
{
    size_t high_water = streams_crowded() ? CROWDED_HIGH_WATER : OUTPUT_HIGH_WATER;
    return high_water - MIN(stream->output.length, high_water);
}

size_t stream_queued(const struct stream *stream)
{
    return stream->output.length;
}

bool stream_gone(const struct stream *stream)
{
    return stream->output_gone;
}

bool stream_quiet(const struct stream *stream)
{
    return stream->input.length == 0 && !stream->input_ended && !stream->output_gone;
}

void stream_end(struct stream *stream)
{
    stream->ending = true;
    if (stream->output.length == 0)
        stream_flush(stream);
}

enum stream_closure stream_closure(const struct stream *stream)
{
    return stream->error ? STREAM_BROKEN : stream->input_unannounced ? STREAM_UNANNOUNCED : STREAM_ORDERLY;
}

void stream_set_closure(struct stream *stream, enum stream_closure closure)
{
    stream->closure = closure;
}

void stream_count(struct stream *stream, struct stream_tally *tally)
{
    stream->tally = tally;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    stream->closed = true;
    stream->tally = NULL;
    if (stream->backend->unwanted)
        stream->backend->unwanted(stream);
    stream_end(stream);
    wind_down(stream);
}

void stream_abort(struct stream *stream)
{
    if (stream)
        destroy(stream, true);
}
