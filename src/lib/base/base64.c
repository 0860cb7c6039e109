#include "lib/base/base64.h"

#include <nettle/base64.h>

void base64_append_encoded(struct buf *out, const void *bytes, size_t length)
{
    size_t size = BASE64_ENCODE_RAW_LENGTH(length);
    base64_encode_raw(buf_reserve(out, size), length, bytes);
    buf_commit(out, size);
}

bool base64_append_decoded(struct buf *out, const char *text, size_t length)
{
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    size_t size = BASE64_DECODE_LENGTH(length);
    uint8_t *room = (uint8_t *)buf_reserve(out, size);
    bool valid = base64_decode_update(&decoder, &size, room, length, text) && base64_decode_final(&decoder);
    buf_commit(out, valid ? size : 0);
    return valid;
}
