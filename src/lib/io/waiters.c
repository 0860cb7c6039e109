#include "lib/io/waiters.h"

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

void waiters_add(struct waiters *waiters, struct channel *client, json_t *arguments, waiter_fn *fn,
                 void *context)
{
    struct waiter *waiter = NEW(struct waiter);
    *waiter = (struct waiter){NULL, waiters, client, json_incref(arguments), fn, context};
    *link_to(waiters, NULL) = waiter;
    channel_watch(client, NULL, on_client_left, waiter);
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

static void forget(void *context, json_t *result, const struct error *err)
{
    *(struct channel **)context = NULL;
}

void waiters_track(struct channel **client)
{
    channel_watch(*client, NULL, forget, client);
}
