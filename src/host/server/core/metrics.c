/* /metrics, in Prometheus's text format. It asks no sandbox, so a scrape is cheap. */
#include "host/sandbox/store.h"
#include "host/server/core/perform.h"
#include "host/server/core/pool.h"
#include "host/server/core/reply.h"
#include "host/server/core/server.h"
#include "host/server/router.h"
#include "lib/base/strv.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    const char *member, *name, *help;
} pool_metrics[] = {
    {"size", "pool_size", "Spares that a pool should have."},
    {"ready", "pool_ready", "Spares that can be handed out now."},
    {"hits", "pool_hits_total", "Spares that were handed out."},
    {"misses", "pool_misses_total", "Requests that fitted a pool, but had to wait for a start."},
    {"failures", "pool_failures_total", "Spares that did not start, ended, or failed their check."},
};

static void declare(struct buf *out, const char *name, const char *help)
{
    buf_printf(out, "# HELP hutch_%s %s\n# TYPE hutch_%s %s\n", name, help, name,
               strstr(name, "_total") ? "counter" : "gauge");
}

static void add_single(struct buf *out, const char *name, uint64_t value, const char *help)
{
    declare(out, name, help);
    buf_printf(out, "hutch_%s %" PRIu64 "\n", name, value);
}

static void add_http(struct buf *out)
{
    const struct http_counts *counts = http_server_counts(server.http);
    add_single(out, "http_connections", counts->connections, "Open connections.");
    add_single(out, "http_refused_total", counts->refused, "Connections that were refused at the cap.");
    declare(out, "http_responses_total", "Responses, by the class of their status.");
    for (int digit = 1; digit <= 5; digit++)
        buf_printf(out, "hutch_http_responses_total{class=\"%dxx\"} %" PRIu64 "\n", digit,
                   counts->responses[digit]);
}

static void add_pools(struct buf *out)
{
    AUTO_JSON json_t *pools = pools_describe();
    FOR_EACH(metric, pool_metrics) {
        declare(out, metric->name, metric->help);
        const char *kind;
        json_t *pool;
        json_object_foreach(pools, kind, pool)
            buf_printf(out, "hutch_%s{kind=\"%s\"} %" PRId64 "\n", metric->name, kind,
                       json_get_integer(pool, metric->member, 0));
    }
}

int metrics_serve(struct exchange *exchange, struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (store_list(&names, err) < 0)
        return -1;
    AUTO_BUF struct buf out = {0};
    add_single(&out, "sandboxes", strv_length((const char *const *)names),
               "Sandboxes in any state, spares included.");
    add_single(&out, "sandboxes_max", (uint64_t)server.args.max_sandboxes, "The cap on those.");
    add_single(&out, "operations", perform_count(), "Operations under way.");
    add_http(&out);
    add_pools(&out);
    reply_bytes(exchange, 200, "text/plain; version=0.0.4; charset=utf-8", out.data, out.length);
    return 0;
}
