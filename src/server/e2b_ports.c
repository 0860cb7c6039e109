/* The names that getHost() gives: PORT-ID.SECRET.localhost, each an origin of its own. */
#include "base/text.h"
#include "io/relay.h"
#include "server/e2b.h"
#include "server/e2b_access.h"
#include "server/perform.h"
#include "server/server.h"

enum {
    DIAL_MS = 30000,
    OWN_PORT_FIRST = 3128, /* the proxy, CDP and bridges */
    OWN_PORT_LAST = 3130,
};

char *e2b_domain(const struct http_head *request, const char *sandbox)
{
    /* The caller's port may be a tunnel's. */
    const char *port = strrchr(http_get(request, "Host") ?: "", ':');
    int64_t number;
    if (!port || parse_integer(port + 1, 1, UINT16_MAX, &number, &(struct error){0}) < 0)
        port = "";
    AUTO_FREE char *secret = e2b_secret("ports", sandbox);
    return xasprintf("%s.localhost%s", secret, port);
}

static void on_relayed(void *context, uint64_t sent, uint64_t received)
{
    mux_destroy(context);
}

static int forward(struct exchange *exchange, const char *port_text, const char *sandbox, const char *given,
                   struct error *err)
{
    AUTO_FREE char *secret = e2b_secret("ports", sandbox);
    int64_t port;
    if (!e2b_secret_matches(given, secret))
        return fail(err, ERR_DENIED, "this host name is not one that getHost() gave");
    if (parse_integer(port_text, 1, UINT16_MAX, &port, err) < 0)
        return error_prefix(err, "the port");
    if (port >= OWN_PORT_FIRST && port <= OWN_PORT_LAST)
        return fail(err, ERR_DENIED, "port %s is Hutch's own", port_text);
    struct mux *keeper = perform_connect(sandbox, err);
    if (!keeper)
        return -1;
    struct channel *dial =
        mux_call(keeper, json_pack("{s:s, s:i}", "op", "dial", "port", (int)port), DIAL_MS, NULL, NULL);
    struct stream *ours, *theirs;
    stream_pair(&ours, &theirs);
    relay_start(channel_lane(dial, LANE_MAIN), ours, on_relayed, keeper);
    key_remove(exchange_request(exchange));
    exchange_forward(exchange, theirs, NULL);
    return 0;
}

bool e2b_ports_serve(struct exchange *exchange)
{
    AUTO_FREE char *host = xstrdup(http_get(exchange_request(exchange), "Host") ?: "");
    char *rest = host;
    const char *port = strsep(&rest, "-"), *sandbox = strsep(&rest, "."), *secret = strsep(&rest, ".");
    if (server.is_private || !secret || !e2b_is_id(sandbox))
        return false;
    struct error err;
    if (forward(exchange, port, sandbox, secret, &err) < 0)
        e2b_reply_error(exchange, error_http_status(err.code), &err);
    return true;
}
