/* Decompressing a body as it flows. */
#include "host/server/e2b/e2b.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    PIECE_SIZE = 64 << 10,
    GZIP_WINDOW = MAX_WBITS + 16,
};

struct gunzip {
    struct stream *from, *to;
    z_stream state;
    bool is_between_members;
};

static void finish(struct gunzip *self, bool is_whole)
{
    (is_whole ? stream_close : stream_abort)(self->to);
    stream_abort(self->from);
    inflateEnd(&self->state);
    free(self);
}

/* One piece a turn, however much a few bytes unpack to. A member's trailer is input after its last output. */
static void step(void *context)
{
    struct gunzip *self = context;
    const char *data;
    size_t length = stream_peek(self->from, &data);
    if (stream_gone(self->to) || stream_ended(self->from)) {
        finish(self, self->is_between_members && !stream_error(self->from));
        return;
    }
    if (length == 0 || stream_room(self->to) == 0)
        return;
    AUTO_FREE unsigned char *piece = xmalloc(PIECE_SIZE);
    self->state.next_in = (const unsigned char *)data;
    self->state.avail_in = (unsigned)length;
    self->state.next_out = piece;
    self->state.avail_out = PIECE_SIZE;
    int status = inflate(&self->state, Z_NO_FLUSH);
    self->is_between_members = status == Z_STREAM_END;
    if (status != Z_OK && (status != Z_STREAM_END || inflateReset(&self->state) != Z_OK)) {
        finish(self, false);
        return;
    }
    stream_write(self->to, piece, PIECE_SIZE - self->state.avail_out);
    stream_consume(self->from, length - self->state.avail_in);
    stream_wake(self->from);
}

struct stream *gunzip_stream(struct stream *compressed)
{
    struct gunzip *self = NEW(struct gunzip);
    if (inflateInit2(&self->state, GZIP_WINDOW) != Z_OK)
        abort(); /* out of memory */
    struct stream *plain;
    stream_pair(&self->to, &plain);
    self->from = compressed;
    stream_watch(self->from, step, self);
    stream_watch(self->to, step, self);
    return plain;
}
