#include "host/server/router.h"

#include "host/server/core/reply.h"
#include "host/server/core/server.h"
#include "lib/base/text.h"
#include "lib/http/url.h"

static int health_serve(struct exchange *exchange, struct error *err)
{
    reply_bytes(exchange, 200, "text/plain", "ok\n", 3);
    return 0;
}

/* One that is `open` shows nothing, or checks a token of its own. */
// clang-format off
static const struct part {
    part_fn *serve;
    bool open;
    page_fn *page; /* instead of `serve` */
    const char *path, *method;
} parts[] = {
    /* The first two take the names that a sandbox's pages have, which must get nothing else. */
    {e2b_ports_serve, .open = true},
    {links_serve, .open = true},
    {.page = health_serve, "/healthz", .open = true},
    {.page = openapi_serve, "/openapi.json", .open = true},
    {e2b_call_serve, .open = true},
    {dashboard_serve, .open = true},
    {e2b_control_serve, .open = true},
    {rest_serve},
    {.page = mcp_serve_http, "/mcp"},
    {.page = metrics_serve, "/metrics", "GET"},
};
// clang-format on

static bool serve_page(const struct part *part, struct exchange *exchange)
{
    const struct http_head *request = exchange_request(exchange);
    AUTO_JSON json_t *matched = streq(part->method ?: request->method, request->method)
                                    ? url_match(part->path, request->target)
                                    : NULL;
    struct error err;
    if (matched && part->page(exchange, &err) < 0)
        reply_error(exchange, &err);
    return matched;
}

void router_serve(void *context, struct exchange *exchange)
{
    const struct http_head *request = exchange_request(exchange);
    bool admitted = key_admits(request);
    FOR_EACH(part, parts)
        if ((part->open || admitted) && (part->serve ? part->serve(exchange) : serve_page(part, exchange)))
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
