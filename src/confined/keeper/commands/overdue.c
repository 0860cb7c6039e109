#include "confined/keeper/commands/overdue.h"

enum {
    TICK_MS = 500,
    EXIT_TIMED_OUT = 124,
};

struct overdue {
    struct timer *tick;
    struct stream *const *lanes;
    int64_t waited_ms;
    loop_fn *fn;
    void *context;
};

static void on_tick(void *context)
{
    struct overdue *overdue = context;
    overdue->waited_ms += TICK_MS;
    for (int i = 0; i < LANE_COUNT; i++) {
        const char *unread;
        if (overdue->lanes[i] && stream_peek(overdue->lanes[i], &unread) > 0)
            overdue->waited_ms = 0;
    }
    if (overdue->waited_ms < OVERDUE_MS)
        timer_start(overdue->tick, TICK_MS);
    else
        overdue->fn(overdue->context);
}

struct overdue *overdue_watch(const json_t *request, struct stream *const lanes[LANE_COUNT], loop_fn *fn,
                              void *context)
{
    int64_t timeout_ms = json_get_integer(request, "timeout_ms", 0);
    if (timeout_ms <= 0)
        return NULL;
    struct overdue *overdue = NEW(struct overdue);
    *overdue = (struct overdue){timer_new(on_tick, overdue), lanes, 0, fn, context};
    timer_start(overdue->tick, timeout_ms + TICK_MS);
    return overdue;
}

void overdue_destroy(struct overdue *overdue)
{
    if (overdue)
        timer_destroy(overdue->tick);
    free(overdue);
}

json_t *overdue_answer(void)
{
    return json_pack("{s:i, s:b}", "exit_code", EXIT_TIMED_OUT, "timed_out", true);
}
