#include "computer/png.h"

#include "base/buf.h"

#include <endian.h>
#include <nettle/base64.h>
#include <stdint.h>
#include <string.h>

static const char signature[8] = "\x89PNG\r\n\x1a\n";

bool png_read_size(const char *base64, struct size *size)
{
    struct {
        char signature[8];
        uint32_t length;
        char type[4];
        uint32_t width, height;
    } start;
    size_t encoded = BASE64_ENCODE_RAW_LENGTH(sizeof(start)), decoded = sizeof(start);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (strnlen(base64, encoded) < encoded ||
        !base64_decode_update(&decoder, &decoded, (uint8_t *)&start, encoded, base64) ||
        decoded != sizeof(start) || memcmp(start.signature, signature, sizeof(signature)) != 0)
        return false;
    *size = (struct size){(int)be32toh(start.width), (int)be32toh(start.height)};
    return true;
}

static void append_number(struct buf *out, uint32_t number)
{
    buf_append(out, &(uint32_t){htobe32(number)}, sizeof(uint32_t));
}

static void append_chunk(struct buf *out, const char *type, const void *data, size_t length)
{
    append_number(out, length);
    size_t start = out->length;
    buf_append_text(out, type);
    buf_append(out, data, length);
    uint32_t crc = UINT32_MAX;
    for (size_t i = start; i < out->length; i++) {
        crc ^= (uint8_t)out->data[i];
        for (int bit = 0; bit < 8; bit++)
            crc = (crc >> 1) ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    append_number(out, ~crc);
}

/* Appends bits, written as 0s and 1s in the order that a deflate stream is read. */
static void append_bits(struct buf *out, size_t *count, const char *bits)
{
    for (; *bits; bits++, ++*count) {
        if (*count % 8 == 0)
            buf_append(out, "", 1);
        ((uint8_t *)out->data)[out->length - 1] |= (*bits == '1') << (*count % 8);
    }
}

/* A zlib stream (RFC 1950) of `length` zeros, in deflate's fixed codes (RFC 1951, 3.2.6). */
static void compress_zeros(struct buf *out, size_t length)
{
    enum {
        RUN = 258,
        ADLER_MODULUS = 65521
    };
    static const char last_block[] = "110", zero[] = "00110000", repeat_run[] = "1100010100000",
                      end_of_block[] = "0000000";
    size_t bits = 0;
    buf_append_text(out, "\x78\x01");
    append_bits(out, &bits, last_block);
    for (size_t done = 0; done < length;) {
        bool is_run = done > 0 && length - done >= RUN;
        append_bits(out, &bits, is_run ? repeat_run : zero);
        done += is_run ? RUN : 1;
    }
    append_bits(out, &bits, end_of_block);
    append_number(out, (length % ADLER_MODULUS) << 16 | 1);
}

char *png_white(struct size size)
{
    /* With one bit for each pixel and white first in the palette, every byte of every row is zero. */
    AUTO_BUF struct buf header = {0};
    append_number(&header, size.width);
    append_number(&header, size.height);
    buf_append(&header, "\1\3\0\0\0", 5);
    AUTO_BUF struct buf rows = {0};
    compress_zeros(&rows, (size_t)size.height * (1 + (size.width + 7) / 8));

    AUTO_BUF struct buf png = {0};
    buf_append(&png, signature, sizeof(signature));
    append_chunk(&png, "IHDR", header.data, header.length);
    append_chunk(&png, "PLTE", "\xff\xff\xff", 3);
    append_chunk(&png, "IDAT", rows.data, rows.length);
    append_chunk(&png, "IEND", "", 0);

    char *base64 = xcalloc(BASE64_ENCODE_RAW_LENGTH(png.length) + 1, 1);
    base64_encode_raw(base64, png.length, (const uint8_t *)png.data);
    return base64;
}
