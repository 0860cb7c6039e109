/* Client calls that are put aside until something happens. A client that leaves is dropped. */
#pragma once

#include "lib/io/mux.h"

/* Zero-initialise it. */
struct waiters {
    struct waiter *first;
};

typedef void waiter_fn(void *context, struct channel *client, json_t *arguments);

void waiters_add(struct waiters *waiters, struct channel *client, json_t *arguments, waiter_fn *fn,
                 void *context);
/* Calls each, in the order of arrival. One that waits again is left for the next time. */
void waiters_resume(struct waiters *waiters);

/* For work that goes on without its client: `*client` becomes NULL if that leaves before its answer. */
void waiters_track(struct channel **client);
