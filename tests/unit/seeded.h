/* cmocka, and random numbers that are the same on every run. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* lib/base/error.h has its own */
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

static inline uint32_t random_below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(state >> 32) % limit;
}

/* From 1 to 2^bits, with small sizes as likely as large ones. */
static inline size_t random_size(uint32_t bits)
{
    return 1 + random_below(1U << random_below(bits + 1));
}

/* The byte at each offset of an endless, checkable stream. */
static inline char pattern_at(size_t offset)
{
    return (char)((offset * 2654435761U) >> 13);
}
