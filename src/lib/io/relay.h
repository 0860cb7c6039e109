/* Joining two streams. */
#pragma once

#include "lib/base/buf.h"
#include "lib/io/stream.h"

struct relay;

/*
 * Takes over both streams and copies each way, passing on half-closes, breaks and back pressure. When
 * nothing more can flow it closes them, frees itself and calls `done`, which may be NULL.
 */
struct relay *relay_start(struct stream *a, struct stream *b, loop_fn *done, void *context);
enum {
    FILTER_PAUSE_MS = 250
};
/*
 * Appends what is to be passed on for `data`, which is NULL after such a pause in the input. `last` says that
 * no more follows. False breaks the relay.
 */
typedef bool relay_filter_fn(void *context, const char *data, size_t length, bool last, struct buf *out);
/* Puts all that flows from `b` to `a` through a filter. */
void relay_filter(struct relay *relay, relay_filter_fn *filter, void *context);
/* Aborts both streams, without calling `done`. Accepts NULL. */
void relay_cancel(struct relay *relay);

/* Moves as much buffered input as `to` has room for, and returns how much that was. */
size_t stream_move(struct stream *from, struct stream *to);
