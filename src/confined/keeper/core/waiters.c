#include "confined/keeper/core/waiters.h"

#include <signal.h>

struct waiter {
    struct waiter *next;
    struct waiters *list;
    struct channel *client;
    json_t *arguments;
    waiter_fn *fn;
    void *context;
};

static struct waiter **link_to(struct waiters *waiters, const struct waiter *waiter)
{
    struct waiter **link = &waiters->first;
    while (*link != waiter)
        link = &(*link)->next;
    return link;
}

static void on_client_left(void *context, json_t *result, const struct error *err)
{
    struct waiter *waiter = context;
    *link_to(waiter->list, waiter) = waiter->next;
    json_decref(waiter->arguments);
    free(waiter);
}

/* No program runs yet to take the signal, so the call ends as if that had died of it. */
static void on_message(void *context, json_t *message)
{
    struct waiter *waiter = context;
    int64_t number = json_get_integer(message, "signal", 0);
    if (number <= 0 || number >= NSIG)
        return;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        stream_close(channel_lane(waiter->client, lane));
    channel_reply(waiter->client,
                  json_pack("{s:i, s:i}", "exit_code", 128 + (int)number, "signal", (int)number));
    on_client_left(waiter, NULL, NULL);
}

void waiters_add(struct waiters *waiters, struct channel *client, json_t *arguments, waiter_fn *fn,
                 void *context)
{
    struct waiter *waiter = NEW(struct waiter);
    *waiter = (struct waiter){NULL, waiters, client, json_incref(arguments), fn, context};
    *link_to(waiters, NULL) = waiter;
    channel_watch(client, on_message, on_client_left, waiter);
}

void waiters_resume(struct waiters *waiters)
{
    /* Clients leave only from the loop, so none can while this runs. */
    for (struct waiter *waiter = TAKE(waiters->first), *next; waiter; waiter = next) {
        next = waiter->next;
        channel_watch(waiter->client, NULL, NULL, NULL);
        waiter->fn(waiter->context, waiter->client, waiter->arguments);
        json_decref(waiter->arguments);
        free(waiter);
    }
}
