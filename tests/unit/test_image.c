/* Scaling, against the slow and obvious way, and compression, against libdeflate. */
#include "inside/x11/image.h"

#include <libdeflate.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    SIDE_MAX = 12,
    ROUNDS = 300,
};

/* Enlarges by the target's size, so that each target pixel is a block of whole pixels. */
static unsigned average(const struct image *from, const struct image *to, int x, int y, int shift)
{
    unsigned sum = 0, count = from->width * from->height;
    for (int v = y * from->height; v < (y + 1) * from->height; v++)
        for (int u = x * from->width; u < (x + 1) * from->width; u++)
            sum += from->pixels[v / to->height * from->width + u / to->width] >> shift & 255;
    return (sum + count / 2) / count;
}

static void scaling_averages_areas(void **state)
{
    unsigned short seed[3] = {1, 2, 3};
    uint32_t source[SIDE_MAX * SIDE_MAX], target[SIDE_MAX * SIDE_MAX];
    for (int round = 0; round < ROUNDS; round++) {
        int sides[4];
        FOR_EACH(side, sides)
            *side = 1 + (int)(nrand48(seed) % SIDE_MAX);
        FOR_EACH(pixel, source)
            *pixel = nrand48(seed);
        struct image from = {source, sides[0], sides[1]}, to = {target, sides[2], sides[3]};
        image_scale(&from, &to);
        for (int i = 0; i < to.width * to.height; i++)
            for (int shift = 0; shift < 24; shift += 8)
                assert_int_equal(target[i] >> shift & 255,
                                 average(&from, &to, i % to.width, i / to.width, shift));
    }
}

/* Runs, copies from near and far, and noise that is even or so skewed that its codes must be shortened. */
static void invent(uint8_t *data, size_t size, unsigned short seed[3])
{
    long kinds = 1 + nrand48(seed) % 4;
    for (size_t at = 0; at < size;) {
        long kind = nrand48(seed) % kinds;
        size_t back = 1 + nrand48(seed) % (1 << nrand48(seed) % 17);
        for (long left = nrand48(seed) % 600; left > 0 && at < size; left--, at++) {
            long noise = nrand48(seed);
            uint8_t choices[] = {noise, __builtin_ctzl(noise | 1L << 30) * 8 + (noise >> 28), 0,
                                 back <= at ? data[at - back] : 1};
            data[at] = choices[kind];
        }
    }
}

static void compression_round_trips(void **state)
{
    unsigned short seed[3] = {4, 5, 6};
    struct libdeflate_decompressor *reader = libdeflate_alloc_decompressor();
    for (int round = 0; round < ROUNDS; round++) {
        size_t size = round < 20 ? round + 1 : 1 + nrand48(seed) % (1 << round % 19);
        AUTO_FREE uint8_t *data = xmalloc(size);
        AUTO_FREE uint8_t *back = xmalloc(size);
        AUTO_BUF struct buf packed = {0};
        invent(data, size, seed);
        deflate_sparse(data, size, &packed);
        assert_int_equal(libdeflate_zlib_decompress(reader, packed.data, packed.length, back, size, NULL),
                         LIBDEFLATE_SUCCESS);
        assert_memory_equal(back, data, size);
    }
    libdeflate_free_decompressor(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(scaling_averages_areas),
                                       cmocka_unit_test(compression_round_trips)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
