/* The dashboard's own files, which need no key: its page asks for one, and calls REST with it. */
#pragma once

#include "lib/http/server.h"

/* A part of the router, for / and /dashboard/. */
bool dashboard_serve(struct exchange *exchange);
/* Prints a link that signs in, but only on a terminal, as it holds the key. */
void dashboard_announce(const char *origin);
