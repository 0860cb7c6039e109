#include "confined/tools/core/picture.h"

#include "lib/base/base64.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

static const char signature[8] = "\x89PNG\r\n\x1a\n";

static int read_16_bits(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

static bool read_png_size(const uint8_t *bytes, size_t length, struct size *size)
{
    if (length < 24 || memcmp(bytes, signature, sizeof(signature)) != 0 || read_16_bits(bytes + 16) != 0 ||
        read_16_bits(bytes + 20) != 0)
        return false;
    *size = (struct size){read_16_bits(bytes + 18), read_16_bits(bytes + 22)};
    return true;
}

static bool read_jpeg_size(const uint8_t *bytes, size_t length, struct size *size)
{
    if (length < 2 || read_16_bits(bytes) != 0xFFD8)
        return false;
    for (size_t at = 2; at + 9 <= length && bytes[at] == 0xFF; at += 2 + read_16_bits(bytes + at + 2)) {
        if (bytes[at + 1] >= 0xC0 && bytes[at + 1] <= 0xC2) { /* the start of a frame */
            *size = (struct size){read_16_bits(bytes + at + 7), read_16_bits(bytes + at + 5)};
            return true;
        }
    }
    return false;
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

static void write_white_png(struct buf *png, struct size size)
{
    /* With one bit for each pixel and white first in the palette, every byte of every row is zero. */
    AUTO_BUF struct buf header = {0};
    append_number(&header, size.width);
    append_number(&header, size.height);
    buf_append(&header, "\1\3\0\0\0", 5);
    AUTO_BUF struct buf rows = {0};
    compress_zeros(&rows, (size_t)size.height * (1 + (size.width + 7) / 8));

    buf_append(png, signature, sizeof(signature));
    append_chunk(png, "IHDR", header.data, header.length);
    append_chunk(png, "PLTE", "\xff\xff\xff", 3);
    append_chunk(png, "IDAT", rows.data, rows.length);
    append_chunk(png, "IEND", "", 0);
}

static void append_segment(struct buf *out, uint8_t marker, const uint8_t *data, uint8_t length)
{
    buf_append(out, (uint8_t[]){0xFF, marker, 0, length + 2}, 4);
    buf_append(out, data, length);
}

/* One grey channel (ITU T.81). The first block steps up to white, and the others differ from it by nothing.
 */
static void write_white_jpeg(struct buf *jpeg, struct size size)
{
    uint8_t quantisers[65] = {0};
    memset(quantisers + 1, 255, 64);
    const uint8_t frame[] = {
        8, size.height >> 8, size.height & 255, size.width >> 8, size.width & 255, 1, 1, 0x11, 0};
    static const uint8_t dc_codes[19] = {0x00, [2] = 2, [18] = 3}; /* 00: no step; 01: one of three bits */
    static const uint8_t ac_codes[18] = {0x10, [1] = 1};           /* 0: the end of the block */
    static const uint8_t scan[] = {1, 1, 0, 0, 63, 0};
    buf_append_text(jpeg, "\xFF\xD8");
    append_segment(jpeg, 0xDB, quantisers, sizeof(quantisers));
    append_segment(jpeg, 0xC0, frame, sizeof(frame));
    append_segment(jpeg, 0xC4, dc_codes, sizeof(dc_codes));
    append_segment(jpeg, 0xC4, ac_codes, sizeof(ac_codes));
    append_segment(jpeg, 0xDA, scan, sizeof(scan));

    size_t bits = 3 + 3 * (size_t)((size.width + 7) / 8) * ((size.height + 7) / 8), length = (bits + 7) / 8;
    uint8_t *blocks = memset(buf_reserve(jpeg, length), 0, length);
    blocks[0] = 0x60; /* 01, then a step of 4 */
    blocks[length - 1] |= (1 << (length * 8 - bits)) - 1;
    buf_commit(jpeg, length);
    buf_append_text(jpeg, "\xFF\xD9");
}

const char *picture_format_name(enum picture_format format)
{
    return format == PICTURE_PNG ? "png" : "jpeg";
}

bool picture_read_size(enum picture_format format, const char *base64, struct size *size)
{
    enum {
        ENCODED_MAX = 8192 /* a colour profile may come before a JPEG's size */
    };
    AUTO_BUF struct buf start = {0};
    return base64_append_decoded(&start, base64, strnlen(base64, ENCODED_MAX)) &&
           (format == PICTURE_PNG ? read_png_size : read_jpeg_size)((const uint8_t *)start.data, start.length,
                                                                    size);
}

char *picture_white(enum picture_format format, struct size size)
{
    AUTO_BUF struct buf picture = {0};
    (format == PICTURE_PNG ? write_white_png : write_white_jpeg)(&picture, size);
    struct buf base64 = {0};
    base64_append_encoded(&base64, picture.data, picture.length);
    return buf_take(&base64);
}
