#include "lib/io/steps.h"

void steps_await(struct steps *steps, void (*cancel)(void *pending), void *pending, channel_done_fn *next)
{
    *steps = (struct steps){steps->context, next, cancel, pending};
}

void steps_resume(void *context, json_t *result, const struct error *err)
{
    struct steps *steps = context;
    steps->cancel = NULL;
    steps->next(steps->context, result, err);
}

void steps_cancel(struct steps *steps)
{
    if (steps->cancel)
        TAKE(steps->cancel)(steps->pending);
}

static void cancel_channel(void *channel)
{
    channel_cancel(channel);
}

void steps_await_channel(struct steps *steps, struct channel *channel, channel_done_fn *next)
{
    channel_watch(channel, NULL, steps_resume, steps);
    steps_await(steps, cancel_channel, channel, next);
}

static void cancel_timer(void *timer)
{
    timer_destroy(timer);
}

static void on_timer(void *steps)
{
    steps_cancel(steps);
    steps_resume(steps, NULL, NULL);
}

void steps_sleep(struct steps *steps, int64_t milliseconds, channel_done_fn *next)
{
    steps_await(steps, cancel_timer, timer_new(on_timer, steps), next);
    timer_start(steps->pending, milliseconds);
}
