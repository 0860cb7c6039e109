/* Scaling, against the slow and obvious way. */
#include "x11/image.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(scaling_averages_areas)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
