/* Connections to programs inside. */
#pragma once

#include "lib/base/json.h"

int dial_check_port(int64_t port, struct error *err);
/* These block, and follow links, so they are for confined jobs. They return a descriptor. */
int dial_connect_port(int port, struct error *err);
int dial_connect_path(const char *given, struct error *err);
