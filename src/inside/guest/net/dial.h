/* Connections to programs inside. */
#pragma once

#include "lib/base/json.h"

/* The member `port` of a request or a check. */
int dial_parse_port(const json_t *object, int *port, struct error *err);
/* These block, and follow links, so they are for errands. They return a descriptor. */
int dial_connect_port(int port, struct error *err);
int dial_connect_path(const char *path, struct error *err);
