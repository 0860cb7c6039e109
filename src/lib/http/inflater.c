/* zlib is opened here, not linked, so that a keeper that meets no compressed reply starts without it. */
#define ZLIB_CONST
#include "lib/http/inflater.h"

#include <dlfcn.h>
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

static struct {
    __typeof__(inflateInit2_) *inflateInit2_;
    __typeof__(inflateReset2) *inflateReset2;
    __typeof__(inflate) *inflate;
    __typeof__(inflateEnd) *inflateEnd;
} zlib;

static bool load_zlib(void)
{
    void *library = dlopen("libz.so.1", RTLD_NOW);
#define FIND(name) (zlib.name = (__typeof__(zlib.name))dlsym(library, #name))
    return library && FIND(inflateInit2_) && FIND(inflateReset2) && FIND(inflate) && FIND(inflateEnd);
}

struct inflater *inflater_create(struct error *err)
{
    if (!zlib.inflateEnd && !load_zlib()) {
        fail(err, ERR_UNAVAILABLE, "cannot load zlib: %s", dlerror());
        return NULL;
    }
    struct inflater *inflater = NEW(struct inflater);
    if (zlib.inflateInit2_(&inflater->stream, GZIP_OR_ZLIB, ZLIB_VERSION, sizeof(z_stream)) != Z_OK)
        abort(); /* out of memory */
    return inflater;
}

void inflater_destroy(struct inflater *inflater)
{
    if (inflater)
        zlib.inflateEnd(&inflater->stream);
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
            zlib.inflateReset2(stream, inflater->has_begun || has_header(*stream->next_in) ? GZIP_OR_ZLIB
                                                                                           : BARE_DEFLATE);
        inflater->has_begun = true;
        stream->next_out = (Bytef *)buf_reserve(out, STEP);
        stream->avail_out = STEP;
        int status = zlib.inflate(stream, Z_SYNC_FLUSH);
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
