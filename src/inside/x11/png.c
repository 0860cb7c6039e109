/* PNG, for speed: one cheap filter, and a deflate that suits it. */
#include "inside/x11/image.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>

enum {
    FILTER_UP = 2,
    BIT_DEPTH = 8,
    TRUE_COLOUR = 2,
};

static void append_number(struct buf *out, uint32_t number)
{
    buf_append(out, &(uint32_t){htobe32(number)}, sizeof(number));
}

static void append_chunk(struct buf *out, const char *type, const void *data, size_t length)
{
    append_number(out, length);
    size_t start = out->length;
    buf_append_text(out, type);
    buf_append(out, data, length);
    append_number(out, libdeflate_crc32(0, out->data + start, out->length - start));
}

/* Writes one byte past the row. A screen is mostly the same from row to row, so that case goes in blocks. */
static void filter_row(uint8_t *out, const uint32_t *row, const uint32_t *above, int width)
{
    enum {
        BLOCK = 16
    };
    const uint32_t high_bits = 0x80808080;
    *out++ = FILTER_UP;
    for (int x = 0; x < width;) {
        if (x + BLOCK <= width && memcmp(row + x, above + x, BLOCK * sizeof(*row)) == 0) {
            memset(out, 0, (size_t)BLOCK * 3);
            out += (size_t)BLOCK * 3;
            x += BLOCK;
            continue;
        }
        for (int end = x + BLOCK; x < end && x < width; x++, out += 3) {
            /* Four subtractions at once, with no borrow from one byte to the next. */
            uint32_t change =
                ((row[x] | high_bits) - (above[x] & ~high_bits)) ^ ((row[x] ^ ~above[x]) & high_bits);
            memcpy(out, &(uint32_t){htobe32(change << 8)}, sizeof(change));
        }
    }
}

void image_to_png(const struct image *image, struct buf *out)
{
    /* Kept between pictures, as touching fresh memory would take as long as the filter. */
    static struct buf rows;

    size_t row_size = 1 + (size_t)image->width * 3, size = row_size * image->height;
    uint8_t *filtered = (uint8_t *)buf_reserve(&rows, size + 1);
    AUTO_FREE uint32_t *black = xcalloc(image->width, sizeof(*black));
    const uint32_t *above = black, *row = image->pixels;
    for (int y = 0; y < image->height; y++, above = row, row += image->width)
        filter_row(filtered + y * row_size, row, above, image->width);
    AUTO_BUF struct buf packed = {0};
    deflate_sparse(filtered, size, &packed);

    AUTO_BUF struct buf header = {0};
    append_number(&header, image->width);
    append_number(&header, image->height);
    buf_append(&header, (uint8_t[]){BIT_DEPTH, TRUE_COLOUR, 0, 0, 0}, 5);
    buf_append_text(out, "\x89PNG\r\n\x1a\n");
    append_chunk(out, "IHDR", header.data, header.length);
    append_chunk(out, "IDAT", packed.data, packed.length);
    append_chunk(out, "IEND", "", 0);
}
