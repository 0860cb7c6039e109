#include "host/server/router.h"

#include "host/server/core/links.h"
#include "host/server/core/parts.h"
#include "host/server/core/reply.h"
#include "host/server/core/server.h"
#include "host/server/e2b/e2b.h"
#include "host/server/e2b/e2b_access.h"
#include "host/server/rest/dashboard.h"
#include "host/server/rest/rest.h"
#include "lib/base/text.h"
#include "lib/http/url.h"

static bool health_serve(struct exchange *exchange)
{
    AUTO_JSON json_t *matched = url_match("/healthz", exchange_request(exchange)->target);
    if (matched)
        reply_bytes(exchange, 200, "text/plain", "ok\n", 3);
    return matched;
}

/* One that is `open` shows nothing, or checks a token of its own. */
// clang-format off
static const struct {
    bool (*serve)(struct exchange *exchange);
    bool open;
} parts[] = {
    /* The first two take the names that a sandbox's pages have, which must get nothing else. */
    {e2b_ports_serve, .open = true},
    {links_serve, .open = true},
    {health_serve, .open = true},
    {openapi_serve, .open = true},
    {e2b_call_serve, .open = true},
    {dashboard_serve, .open = true},
    {e2b_control_serve, .open = true},
    {rest_serve},
    {mcp_serve_http},
    {metrics_serve},
};
// clang-format on

void router_serve(void *context, struct exchange *exchange)
{
    const struct http_head *request = exchange_request(exchange);
    bool admitted = key_admits(request);
    FOR_EACH(part, parts)
        if ((part->open || admitted) && part->serve(exchange))
            return;
    struct error err;
    if (admitted) {
        fail(&err, ERR_NOT_FOUND, "there is no %.20s %.*s", request->method,
             (int)strcspn(request->target, "?"), request->target);
        error_hint(&err, "/openapi.json lists the routes");
    } else {
        fail(&err, ERR_DENIED, "the API key is missing or wrong");
        error_hint(&err, "send it as Authorization: Bearer KEY");
    }
    AUTO_JSON json_t *body = json_pack("{s:o}", "error", error_to_json(&err));
    reply_json(exchange, admitted ? 404 : 401, body);
}
