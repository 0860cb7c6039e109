#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* In milliseconds. A file can be given any time, so one that does not fit is -1. */
static inline int64_t timespec_ms(struct timespec time)
{
    int64_t whole;
    bool overflows = __builtin_mul_overflow(time.tv_sec, 1000, &whole) || whole > INT64_MAX - 1000;
    return overflows ? -1 : whole + time.tv_nsec / 1000000;
}
