#include "x11/image.h"

#include <endian.h>
#include <libdeflate.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <jpeglib.h>

/* How much of source pixel `at` lies under target pixel `index`, in units of 1 / `to` of a pixel. */
static uint32_t overlap(int at, int index, int from, int to)
{
    return (uint32_t)(MIN((at + 1) * to, (index + 1) * from) - MAX(at * to, index * from));
}

void image_scale(const struct image *from, const struct image *to)
{
    size_t row_bytes = (size_t)from->width * 4;
    AUTO_FREE uint32_t *column_sums = xmalloc(row_bytes * sizeof(uint32_t));
    double scale = 1 / ((double)from->width * from->height);
    for (int y = 0; y < to->height; y++) {
        memset(column_sums, 0, row_bytes * sizeof(uint32_t));
        for (int row = y * from->height / to->height; row * to->height < (y + 1) * from->height; row++) {
            const uint8_t *bytes = (const uint8_t *)from->pixels + row * row_bytes;
            uint32_t weight = overlap(row, y, from->height, to->height);
            for (size_t i = 0; i < row_bytes; i++)
                column_sums[i] += bytes[i] * weight;
        }
        for (int x = 0; x < to->width; x++) {
            uint64_t sums[4] = {0};
            for (int at = x * from->width / to->width; at * to->width < (x + 1) * from->width; at++)
                for (int channel = 0; channel < 4; channel++)
                    sums[channel] +=
                        (uint64_t)column_sums[at * 4 + channel] * overlap(at, x, from->width, to->width);
            uint8_t *pixel = (uint8_t *)&to->pixels[(size_t)y * to->width + x];
            for (int channel = 0; channel < 4; channel++)
                pixel[channel] = (uint8_t)(((double)sums[channel] * scale * 2 + 1) / 2);
        }
    }
}

static void append_number(struct buf *out, uint32_t number)
{
    buf_append(out, &(uint32_t){htobe32(number)}, sizeof(number));
}

static void append_chunk(struct buf *out, const char type[4], const void *data, size_t length)
{
    append_number(out, length);
    buf_append(out, type, 4);
    buf_append(out, data, length);
    append_number(out, libdeflate_crc32(0, out->data + out->length - length - 4, length + 4));
}

/* PNG's "up" filter: a screen's rows mostly repeat the one above, which this turns into zeros. */
static void filter_row(const uint32_t *row, const uint32_t *above, int width, uint8_t *out)
{
    enum {
        FILTER_UP = 2,
        HIGH_BITS = 0x80808080
    };
    *out++ = FILTER_UP;
    if (memcmp(row, above, (size_t)width * 4) == 0) {
        memset(out, 0, (size_t)width * 3);
        return;
    }
    for (int x = 0; x < width; x++, out += 3) {
        /* Subtracts all the bytes of a pixel at once. The fourth that is stored is overwritten next. */
        uint32_t difference =
            ((row[x] | HIGH_BITS) - (above[x] & ~HIGH_BITS)) ^ ((row[x] ^ ~above[x]) & HIGH_BITS);
        memcpy(out, &(uint32_t){htobe32(difference << 8)}, 4);
    }
}

void image_encode_png(const struct image *image, struct buf *out)
{
    static struct libdeflate_compressor *compressor;
    compressor = compressor ?: libdeflate_alloc_compressor(1);
    size_t stride = (size_t)image->width * 3 + 1, size = stride * image->height;
    AUTO_FREE uint8_t *filtered = xmalloc(size + 1);
    AUTO_FREE uint32_t *black = xcalloc(image->width, sizeof(uint32_t));
    for (int y = 0; y < image->height; y++) {
        const uint32_t *row = image->pixels + (size_t)y * image->width;
        filter_row(row, y ? row - image->width : black, image->width, filtered + y * stride);
    }
    size_t bound = libdeflate_zlib_compress_bound(compressor, size);
    AUTO_FREE void *packed = xmalloc(bound);
    size_t length = libdeflate_zlib_compress(compressor, filtered, size, packed, bound);

    AUTO_BUF struct buf header = {0};
    append_number(&header, image->width);
    append_number(&header, image->height);
    buf_append(&header, "\x08\x02\0\0\0", 5); /* 8 bits a channel, RGB, not interlaced */
    buf_append_text(out, "\x89PNG\r\n\x1a\n");
    append_chunk(out, "IHDR", header.data, header.length);
    append_chunk(out, "IDAT", packed, length);
    append_chunk(out, "IEND", NULL, 0);
}

void image_encode_jpeg(const struct image *image, int quality, struct buf *out)
{
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors;
    AUTO_FREE unsigned char *data = NULL;
    unsigned long length = 0;
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &data, &length);
    jpeg.image_width = image->width;
    jpeg.image_height = image->height;
    jpeg.input_components = 4;
    jpeg.in_color_space = JCS_EXT_BGRX;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, quality, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < image->height; y++)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){(JSAMPROW)(image->pixels + (size_t)y * image->width)}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    buf_append(out, data, length);
}
