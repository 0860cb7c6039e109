/* What a kind of stream implements, and what it may call. A back end embeds struct stream first. */
#pragma once

#include "lib/base/buf.h"
#include "lib/io/stream.h"

#include <sys/uio.h>

struct stream_backend {
    /* Hands on what it can at once and returns how much. After a short count, call stream_flush() later. */
    size_t (*send)(struct stream *stream, const struct iovec *parts, int count);
    /* The owner has taken `length` bytes of input. */
    void (*consumed)(struct stream *stream, size_t length);
    /* All output has been sent, and no more will come. */
    void (*end)(struct stream *stream);
    /* Optional: the owner has closed the stream, so input is thrown away from now on. */
    void (*unwanted)(struct stream *stream);
    /* Frees the back end, with the struct stream in it. */
    void (*destroy)(struct stream *stream, bool aborted);
    /* Closing with input unread would lose output on its way (TCP), so wait for the other side's end. */
    bool lingers;
};

struct stream {
    const struct stream_backend *backend;
    struct buf input, output;
    int write_errno;
    struct error *error;
    struct stream_tally *tally;
    bool input_ended, output_gone, ending, end_sent, closed, wake_pending;
    bool input_unannounced;
    enum stream_closure closure; /* of the output */
    struct timer *wake, *give_up;
    loop_fn *fn;
    void *context;
};

/* Much output waits for stalled readers, all streams taken together: buffers should be kept small. */
bool streams_crowded(void);

void stream_init(struct stream *stream, const struct stream_backend *backend);
/* The back end can send again. After adding to `input`, it calls stream_wake(). */
void stream_flush(struct stream *stream);
/* `why` is NULL for an end in good order. */
void stream_input_ended(struct stream *stream, const struct error *why);
void stream_output_gone(struct stream *stream);
