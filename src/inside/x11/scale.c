/*
 * Area averaging, in whole numbers. Along an axis that goes from N pixels to M, a source pixel is M units
 * long and a target pixel N, so that every overlap is exact.
 */
#include "inside/x11/image.h"

#include <string.h>
#include <sys/param.h>

enum {
    CHANNELS = 4
};

static uint32_t overlap(int source, int sources, int target, int targets)
{
    return MIN((source + 1) * targets, (target + 1) * sources) - MAX(source * targets, target * sources);
}

static void add_row(uint32_t *restrict sums, const uint8_t *restrict row, size_t length, uint32_t weight)
{
    for (size_t i = 0; i < length; i++)
        sums[i] += row[i] * weight;
}

static void scale_row(const uint32_t *sums, const struct image *from, uint8_t *row, int width)
{
    uint64_t whole = (uint64_t)from->width * from->height;
    for (int x = 0; x < width; x++) {
        uint64_t total[CHANNELS] = {0};
        for (int source = x * from->width / width; source * width < (x + 1) * from->width; source++) {
            uint64_t weight = overlap(source, from->width, x, width);
            for (int channel = 0; channel < CHANNELS; channel++)
                total[channel] += weight * sums[source * CHANNELS + channel];
        }
        for (int channel = 0; channel < CHANNELS; channel++)
            *row++ = (total[channel] + whole / 2) / whole;
    }
}

void image_scale(const struct image *from, const struct image *to)
{
    size_t length = (size_t)from->width * CHANNELS;
    AUTO_FREE uint32_t *sums = xmalloc(length * sizeof(*sums));
    for (int y = 0; y < to->height; y++) {
        memset(sums, 0, length * sizeof(*sums));
        for (int source = y * from->height / to->height; source * to->height < (y + 1) * from->height;
             source++)
            add_row(sums, (const uint8_t *)from->pixels + source * length, length,
                    overlap(source, from->height, y, to->height));
        scale_row(sums, from, (uint8_t *)(to->pixels + (size_t)y * to->width), to->width);
    }
}
