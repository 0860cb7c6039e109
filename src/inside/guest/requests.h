/*
 * The handlers of the keeper's requests; docs/protocol.md has their contracts. One that returns 0 has
 * answered or watched its channel. One that returns -1 has left the answer to its caller.
 */
#pragma once

#include "lib/io/mux.h"
#include "model/protocol/guest.h"

typedef int guest_request_fn(struct channel *channel, json_t *request, struct error *err);
guest_request_fn exec_request, service_start_request, service_stop_request, logs_request, dial_request,
    listen_request, find_request, try_nesting_request, leftovers_request, pause_request, resume_request,
    usage_request;

/* "freezer" or "signals" from the beginning of a pause to its end, and otherwise NULL. */
const char *pause_method(void);
/* Lets everything run again, if it is paused. */
int pause_end(struct error *err);
