/*
 * The process's one event loop, over libevent. A callback may destroy its own timer or watch. A forked
 * child must not touch the loop, or anything built on it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef void loop_fn(void *context);

/* Call before anything else to wait with poll(), which unlike epoll takes regular files and /dev/null. */
void loop_accept_any_file(void);
/* Waits for events and runs their callbacks, once. */
void loop_turn(void);
/* Turns until *done is true. */
void loop_until(const bool *done);
/* Monotonic milliseconds. */
int64_t loop_now(void);
/* Milliseconds since 1970, for moments that are stored. */
int64_t loop_wall_clock(void);

struct timer;
struct timer *timer_new(loop_fn *fn, void *context);
/* Fires once, replacing any earlier start. With 0 it fires as soon as the current callback has returned. */
void timer_start(struct timer *timer, int64_t milliseconds);
void timer_stop(struct timer *timer);
void timer_destroy(struct timer *timer);

static inline struct timer *timer_after(int64_t milliseconds, loop_fn *fn, void *context)
{
    struct timer *timer = timer_new(fn, context);
    timer_start(timer, milliseconds);
    return timer;
}

/* Level-triggered watches, enabled from the start. They do not own the descriptor: destroy them first. */
struct watch;
struct watch *watch_readable(int fd, loop_fn *fn, void *context);
struct watch *watch_writable(int fd, loop_fn *fn, void *context);
struct watch *watch_signal(int signal_number, loop_fn *fn, void *context);
void watch_enable(struct watch *watch, bool enabled);
void watch_destroy(struct watch *watch);
