/*
 * Takes the place of lib/io/loop.c, with a clock that moves only when it is told to. So deadlines pass in no
 * time, and an input does the same on every run. It has timers alone: streams must be pairs in memory.
 */
#pragma once

#include "fuzz.h"

#include <sys/queue.h>

enum {
    CALLBACKS_MAX = 100000 /* in one instant: more means that something spins */
};

struct timer {
    TAILQ_ENTRY(timer) link;
    bool started;
    int64_t due;
    loop_fn *fn;
    void *context;
};

static TAILQ_HEAD(timers, timer) started_timers = TAILQ_HEAD_INITIALIZER(started_timers); /* soonest first */
static size_t timer_count;
static int64_t virtual_now = 1000000;

int64_t loop_now(void)
{
    return virtual_now;
}

int64_t loop_wall_clock(void)
{
    return 1800000000000;
}

struct timer *timer_new(loop_fn *fn, void *context)
{
    struct timer *timer = NEW(struct timer);
    *timer = (struct timer){.fn = fn, .context = context};
    timer_count++;
    return timer;
}

void timer_stop(struct timer *timer)
{
    if (timer->started)
        TAILQ_REMOVE(&started_timers, timer, link);
    timer->started = false;
}

void timer_start(struct timer *timer, int64_t milliseconds)
{
    timer_stop(timer);
    timer->started = true;
    timer->due = virtual_now + MAX(milliseconds, 0);
    struct timer *later = TAILQ_FIRST(&started_timers);
    while (later && later->due <= timer->due)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, timer, link);
    else
        TAILQ_INSERT_TAIL(&started_timers, timer, link);
}

void timer_destroy(struct timer *timer)
{
    if (!timer)
        return;
    timer_stop(timer);
    timer_count--;
    free(timer);
}

void loop_turn(void)
{
    int callbacks = 0;
    for (struct timer *timer; (timer = TAILQ_FIRST(&started_timers)) && timer->due <= virtual_now;) {
        REQUIRE(++callbacks < CALLBACKS_MAX);
        timer_stop(timer);
        timer->fn(timer->context);
    }
}

static inline void pass_time(int64_t milliseconds)
{
    int64_t end = virtual_now + milliseconds;
    for (struct timer *timer; (timer = TAILQ_FIRST(&started_timers)) && timer->due <= end;) {
        virtual_now = timer->due;
        loop_turn();
    }
    virtual_now = end;
}

/* The verb `wait MILLISECONDS`. */
static inline void wait_a_while(const char *rest)
{
    pass_time((int64_t)(strtoul(rest, NULL, 10) % 200000));
}

/* Without these, the linker would bring in lib/io/loop.c for code that is linked but never reached. */

void loop_accept_any_file(void)
{
}

void loop_until(const bool *done)
{
    loop_turn();
    REQUIRE(*done);
}

struct watch *watch_readable(int fd, loop_fn *fn, void *context)
{
    abort();
}

struct watch *watch_writable(int fd, loop_fn *fn, void *context)
{
    abort();
}

struct watch *watch_signal(int signal_number, loop_fn *fn, void *context)
{
    abort();
}

void watch_enable(struct watch *watch, bool enabled)
{
    abort();
}

void watch_destroy(struct watch *watch)
{
    REQUIRE(!watch);
}
