/* Pictures in the X server's own layout: scaling and encoding them. */
#pragma once

#include "base/buf.h"

#include <stdint.h>

/* Rows follow each other without gaps. A pixel is 0x00RRGGBB. */
struct image {
    uint32_t *pixels;
    int width, height;
};

/* Each pixel of `to` becomes the average of the area of `from` that it covers. */
void image_scale(const struct image *from, const struct image *to);
void image_encode_png(const struct image *image, struct buf *out);
void image_encode_jpeg(const struct image *image, int quality, struct buf *out);
