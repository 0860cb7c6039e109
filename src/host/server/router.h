/* Which part serves a request, and whether it needs the key. */
#pragma once

#include "lib/http/server.h"

void router_serve(void *context, struct exchange *exchange);
