/*
 * A two-way byte stream with bounded buffers, over a descriptor or a lane of a channel.
 *
 * A stream has one owner and one callback, which says only "something changed: look again". It always
 * comes from the loop, never from within a call below, and may close the stream. Input that the owner
 * leaves unconsumed holds the sender back, and causes no further callback: a parser should consume
 * what it is given and keep its own state, as a stream may buffer as little as 32 KiB.
 */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"
#include "lib/io/loop.h"

struct stream;

/* Takes over a socket, a pipe's end or a terminal's master, and makes it non-blocking. */
struct stream *stream_from_fd(int fd);
/* Takes over one descriptor for each direction. With -1, that direction is closed from the start. */
struct stream *stream_from_fds(int input, int output);
/* The same for descriptors that other processes share, such as stdin: they stay open and blocking. */
struct stream *stream_from_shared_fds(int input, int output);

/* Gives up a quiet stream of stream_from_fd() with nothing queued, and returns its descriptor, untouched. */
int stream_take_fd(struct stream *stream);

/* Two streams in this process, each of which reads what the other writes. */
void stream_pair(struct stream **one, struct stream **other);

/* Sets the callback, and schedules a first one. */
void stream_watch(struct stream *stream, loop_fn *fn, void *context);
/* Schedules a callback, for an owner that is ready again for input that it left. */
void stream_wake(struct stream *stream);

/* The buffered input, valid until it is consumed or the callback returns. `data` may be NULL. */
size_t stream_peek(const struct stream *stream, const char **data);
void stream_consume(struct stream *stream, size_t length);
/* Consumes all the input, and appends it to `out` until that has `limit` bytes. Returns how much there was.
 */
size_t stream_drain(struct stream *stream, struct buf *out, size_t limit);
/* No more input will come, and all of it has been consumed. */
bool stream_ended(const struct stream *stream);
/* No more input will come, though some may still be buffered. */
bool stream_ending(const struct stream *stream);
/* Why the input broke off, or NULL if it is open or ended in good order. */
const struct error *stream_error(const struct stream *stream);

/* Queues any amount. To stay bounded, write only while there is room; a callback comes when it returns. */
void stream_write(struct stream *stream, const void *data, size_t length);
void stream_write_text(struct stream *stream, const char *text);
/* The same as two writes, in one system call where it can. */
void stream_write_two(struct stream *stream, const void *head, size_t head_length, const void *body,
                      size_t body_length);
size_t stream_room(const struct stream *stream);
/* Bytes not yet handed on. A callback comes when this drops to 0. */
size_t stream_queued(const struct stream *stream);
/* The other side takes no more output; what is written is dropped. */
bool stream_gone(const struct stream *stream);
/* Open both ways, with no input waiting. */
bool stream_quiet(const struct stream *stream);
/* The errno of the write to a descriptor that made it so, or 0. */
int stream_write_errno(const struct stream *stream);
/* Ends the output, once what is queued has gone. */
void stream_end(struct stream *stream);

/* How one direction of a stream came to its end. */
enum stream_closure {
    STREAM_ORDERLY,
    STREAM_UNANNOUNCED, /* the connection under TLS was closed without a close_notify */
    STREAM_BROKEN,
};
/* Of the input. Orderly while that is open. */
enum stream_closure stream_closure(const struct stream *stream);
/* Says how the output is to end, once what is queued has gone. A break takes stream_close(). */
void stream_set_closure(struct stream *stream, enum stream_closure closure);

struct stream_tally {
    uint64_t written, consumed;
};
/* Adds the owner's bytes to `tally` from now until the stream is given up. */
void stream_count(struct stream *stream, struct stream_tally *tally);

/* Gives the stream up. Queued output is still sent, for as long as the other side keeps taking it. */
void stream_close(struct stream *stream);
/* Gives the stream up at once, in a way that the other side can tell from a proper end. Both accept NULL. */
void stream_abort(struct stream *stream);
