/* Connections from programs inside to the keeper. */
#pragma once

#include "lib/io/mux.h"

/* NULL when it has gone: listeners accept only while there is one. */
void listen_set_keeper(struct mux *mux);

/* The `accept` request for a connection, or NULL to have it reset. */
typedef json_t *listen_describe_fn(int fd);
/* Takes over a listening socket, whose connections go to the keeper under the same cap as `listen`'s. */
void listen_forward(int listen_fd, listen_describe_fn *describe);

/*
 * Serves programs that ignore the proxy: takes over the listener of redirect_install(), and starts the
 * resolver.
 */
int direct_start(int listen_fd, struct error *err);
