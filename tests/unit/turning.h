/* Running the loop in a test. */
#pragma once

#include "seeded.h"

#include "lib/io/loop.h"

static inline void set_flag(void *flag)
{
    *(bool *)flag = true;
}

/* Fails the test if the condition is still false after 20 s. */
#define TURN_UNTIL(condition)                                 \
    do {                                                      \
        bool late_ = false;                                   \
        struct timer *limit_ = timer_new(set_flag, &late_);   \
        timer_start(limit_, 20000);                           \
        while (!late_ && !(condition))                        \
            loop_turn();                                      \
        timer_destroy(limit_);                                \
        if (late_)                                            \
            fail_msg("timed out waiting for %s", #condition); \
    } while (0)

/* For showing that something does not happen, or for a pause between two looks. */
static inline void turn_for(int64_t milliseconds)
{
    bool over = false;
    struct timer *timer = timer_new(set_flag, &over);
    timer_start(timer, milliseconds);
    loop_until(&over);
    timer_destroy(timer);
}
