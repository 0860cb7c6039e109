/* Which part serves a request, and whether it needs the key. */
#pragma once

#include "lib/http/server.h"

void router_serve(void *context, struct exchange *exchange);

/* A part returns whether it took the exchange. */
typedef bool part_fn(struct exchange *exchange);
part_fn e2b_ports_serve, links_serve, e2b_call_serve, dashboard_serve, e2b_control_serve, rest_serve;
/* These answer for one path. On a failure they leave the exchange to the router. */
typedef int page_fn(struct exchange *exchange, struct error *err);
page_fn openapi_serve, mcp_serve_http, metrics_serve;
