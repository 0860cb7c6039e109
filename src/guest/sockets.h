/* Connections between programs inside and the keeper. */
#pragma once

#include "base/json.h"

/* Call when a keeper comes or goes: listeners accept only while there is one. */
void sockets_keeper_changed(void);

/* The `accept` request for a connection, or NULL to have it reset. */
typedef json_t *sockets_describe_fn(int fd);
/* Takes over a listening socket, whose connections go to the keeper under the same cap as `listen`'s. */
void sockets_forward(int listen_fd, sockets_describe_fn *describe);

/* The member `port` of a request or a check. */
int sockets_parse_port(const json_t *object, int *port, struct error *err);
/* These block, and follow links, so they are for errands. They return a descriptor. */
int sockets_connect_port(int port, struct error *err);
int sockets_connect_path(const char *path, struct error *err);
