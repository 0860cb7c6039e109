/* Web origins as people type them. */
#pragma once

#include "lib/base/error.h"

/*
 * SCHEME://HOST[:PORT] as a browser sends it: in lower case, and without a default port or a final slash.
 * It is safe in a header. To be freed.
 */
int origin_parse(const char *text, char **origin, struct error *err);
/* The same for the address of a reverse proxy, which must have TLS, and a name that others can go under. */
int origin_parse_public(const char *text, char **origin, struct error *err);
