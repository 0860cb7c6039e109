#define ZLIB_CONST
#include "lib/http/inflater.h"

#include <stdint.h>
#include <zlib.h>

enum {
    STEP = 16 << 10,
    GZIP_OR_ZLIB = 32 + MAX_WBITS,
    BARE_DEFLATE = -MAX_WBITS,
};

struct inflater {
    z_stream stream;
    bool has_begun, is_within;
};

struct inflater *inflater_create(void)
{
    struct inflater *inflater = NEW(struct inflater);
    if (inflateInit2(&inflater->stream, GZIP_OR_ZLIB) != Z_OK)
        abort(); /* out of memory */
    return inflater;
}

void inflater_destroy(struct inflater *inflater)
{
    if (inflater)
        inflateEnd(&inflater->stream);
    free(inflater);
}

/*
 * Some servers send "deflate" without zlib's header (RFC 9110 8.4.1.2). As the start of bare deflate, gzip's
 * first byte is an invalid block type, and zlib's is a stored block with padding that no encoder writes.
 */
static bool has_header(uint8_t first)
{
    return first == 0x1f || (first & 0x0f) == Z_DEFLATED;
}

int inflater_feed(struct inflater *inflater, const char *data, size_t length, struct buf *out,
                  struct error *err)
{
    z_stream *stream = &inflater->stream;
    stream->next_in = (const Bytef *)data;
    stream->avail_in = (uInt)length;
    for (bool filled = false; stream->avail_in > 0 || (filled && inflater->is_within);) {
        if (!inflater->is_within) /* gzip may have several members */
            inflateReset2(stream,
                          inflater->has_begun || has_header(*stream->next_in) ? GZIP_OR_ZLIB : BARE_DEFLATE);
        inflater->has_begun = true;
        stream->next_out = (Bytef *)buf_reserve(out, STEP);
        stream->avail_out = STEP;
        int status = inflate(stream, Z_SYNC_FLUSH);
        buf_commit(out, STEP - stream->avail_out);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return fail(err, ERR_INVALID_ARGUMENT, "its compressed body is damaged: %s",
                        stream->msg ?: "it needs a dictionary");
        inflater->is_within = status != Z_STREAM_END;
        filled = stream->avail_out == 0;
    }
    return 0;
}

bool inflater_is_whole(const struct inflater *inflater)
{
    return !inflater->is_within;
}
