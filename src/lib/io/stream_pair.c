/* Two streams in one process, each of which reads what the other writes. */
#include "lib/io/stream_backend.h"

#include <sys/param.h>

enum {
    INPUT_HIGH_WATER = 64 << 10
};

struct half {
    struct stream stream;
    struct stream *peer; /* NULL once that is gone */
};

static struct stream *peer_of(struct stream *stream)
{
    return ((struct half *)stream)->peer;
}

static size_t send_parts(struct stream *stream, const struct iovec *parts, int count)
{
    struct stream *peer = peer_of(stream);
    size_t sent = 0;
    for (int i = 0; peer && i < count; i++) {
        size_t length = MIN(parts[i].iov_len, INPUT_HIGH_WATER - peer->input.length);
        buf_append(&peer->input, parts[i].iov_base, length);
        sent += length;
    }
    if (sent > 0)
        stream_wake(peer);
    return sent;
}

static void on_consumed(struct stream *stream, size_t length)
{
    if (peer_of(stream))
        stream_flush(peer_of(stream));
}

static void end_output(struct stream *stream)
{
    if (peer_of(stream))
        stream_input_ended(peer_of(stream), NULL);
}

static void on_unwanted(struct stream *stream)
{
    if (peer_of(stream))
        stream_output_gone(peer_of(stream));
}

static void destroy(struct stream *stream, bool aborted)
{
    struct stream *peer = peer_of(stream);
    if (peer) {
        ((struct half *)peer)->peer = NULL;
        stream_input_ended(peer, aborted ? FAILURE(ERR_UNAVAILABLE, "the stream was broken off") : NULL);
        stream_output_gone(peer);
    }
    free(stream);
}

void stream_pair(struct stream **one, struct stream **other)
{
    static const struct stream_backend backend = {send_parts, on_consumed, end_output, on_unwanted, destroy};
    struct half *first = NEW(struct half), *second = NEW(struct half);
    stream_init(&first->stream, &backend);
    stream_init(&second->stream, &backend);
    *one = second->peer = &first->stream;
    *other = first->peer = &second->stream;
}
