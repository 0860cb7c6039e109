/*
 * Work that is written as a chain of steps. Each step ends by waiting for one thing, and the work can be cut
 * short during any wait: that wait is cancelled, and no further step runs.
 */
#pragma once

#include "lib/io/mux.h"

/* Set `context`, which each step gets, and zero the rest. Between waits it holds nothing. */
struct steps {
    void *context;
    channel_done_fn *next;
    void (*cancel)(void *pending);
    void *pending;
};

/* Waits for any operation that was started with steps_resume() as its callback, and `steps` as its context.
 */
void steps_await(struct steps *steps, void (*cancel)(void *pending), void *pending, channel_done_fn *next);
channel_done_fn steps_resume;
/* Waits for the answer on a channel, whose callbacks it takes over. */
void steps_await_channel(struct steps *steps, struct channel *channel, channel_done_fn *next);
/* `next` gets neither a result nor an error. */
void steps_sleep(struct steps *steps, int64_t milliseconds, channel_done_fn *next);
/* Does nothing unless it waits. */
void steps_cancel(struct steps *steps);
