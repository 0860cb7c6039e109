/*
 * Answering a request in a forked, confined process, which may block. Unlike a confined job, it has a byte
 * stream and lasts for as long as the caller waits.
 */
#pragma once

#include "inside/isolation/isolation.h"
#include "lib/io/mux.h"

/*
 * In a worker, a blocking socket joined to the channel's main lane. When the call is cancelled it ends and
 * writes to it fail: clean up and exit then, for SIGKILL follows shortly.
 */
#define WORKER_STREAM 0

/* Like fork(). The worker must not use the loop, and the channel is its to answer. */
pid_t worker_fork(struct channel *channel, const struct confinement *confinement, struct error *err);
/* Answers with `err` if `status` is negative, or else with `*result`, which may be NULL. */
_Noreturn void worker_exit(int status, json_t *const *result, const struct error *err);

/* For a worker whose stream has ended: whether it was broken off, or the call cancelled. */
bool worker_is_abandoned(void);
/* Writes an object, which it steals, as a line of JSON. */
int worker_send_line(json_t *value, struct error *err);
