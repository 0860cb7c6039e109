/* Parts of the router. Each returns whether it took the exchange. */
#pragma once

#include "lib/http/server.h"

bool mcp_serve_http(struct exchange *exchange);
bool metrics_serve(struct exchange *exchange);
