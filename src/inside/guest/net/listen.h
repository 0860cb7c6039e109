/* Connections from programs inside to the keeper. */
#pragma once

#include "lib/base/json.h"

/* Call when a keeper comes or goes: listeners accept only while there is one. */
void listen_keeper_changed(void);

/* The `accept` request for a connection, or NULL to have it reset. */
typedef json_t *listen_describe_fn(int fd);
/* Takes over a listening socket, whose connections go to the keeper under the same cap as `listen`'s. */
void listen_forward(int listen_fd, listen_describe_fn *describe);
