/*
 * Answering a request in a forked process that has only the rights of its `user` (agent by default),
 * and that may block. Unlike an errand, it has a byte stream and lasts for as long as the caller waits.
 */
#pragma once

#include "lib/io/mux.h"

/*
 * Runs in the worker, where the loop must not be used. `stream_fd` is a blocking socket joined to the
 * channel's main lane. When the call is cancelled it ends and writes to it fail: clean up and return then,
 * for SIGKILL follows shortly. `*result` may be left NULL.
 */
typedef int worker_fn(json_t *request, int stream_fd, json_t **result, struct error *err);

/* For a worker whose stream has ended: whether it was broken off, or the call cancelled. */
bool worker_is_abandoned(int stream_fd);

/* For a worker: writes an object, which it steals, as a line of JSON. */
int worker_send_line(int stream_fd, json_t *value, struct error *err);

/* Takes over the channel, and answers it with what `fn` gives. The lane may outlive a good answer. */
void worker_start(struct channel *channel, json_t *request, worker_fn *fn);
