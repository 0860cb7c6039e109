/* Scaling and encoding pixels. */
#pragma once

#include "lib/base/buf.h"

#include <stdint.h>

struct image {
    uint32_t *pixels; /* 0x??RRGGBB, row after row */
    int width, height;
};

/* Fills `to`, of any size. Each of its pixels is the average of the area that it covers in `from`. */
void image_scale(const struct image *from, const struct image *to);
/* These append to `out`. */
void image_to_png(const struct image *image, struct buf *out);
void image_to_jpeg(const struct image *image, int quality, struct buf *out);

/* Appends a zlib stream (RFC 1950) of less than 4 GiB of data. */
void deflate_sparse(const uint8_t *data, size_t size, struct buf *out);
