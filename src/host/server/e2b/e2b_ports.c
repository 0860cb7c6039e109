/* The names that getHost() gives: PORT-ID.SECRET.localhost, each an origin of its own. */
#include "host/server/core/commands.h"
#include "host/server/core/perform.h"
#include "host/server/core/server.h"
#include "host/server/e2b/e2b.h"
#include "host/server/e2b/e2b_access.h"
#include "host/server/router.h"
#include "lib/base/text.h"

char *e2b_domain(const struct http_head *request, const char *sandbox)
{
    /* The caller's port may be a tunnel's. */
    const char *port = strrchr(http_get(request, "Host") ?: "", ':');
    int64_t number;
    if (!port || parse_integer(port + 1, 1, UINT16_MAX, &number, IGNORE_ERROR) < 0)
        port = "";
    return xasprintf("%s.localhost%s", key_derive("e2b ports", sandbox).text, port);
}

static void refuse(struct exchange *exchange, json_t *result, const struct error *err)
{
    e2b_reply_error(exchange, err->code == ERR_DENIED || err->code == ERR_INVALID_ARGUMENT ? 403 : 502, err);
}

/*
 * A page shows its name to every site that it links to or loads from. So only the sandbox's own pages, on
 * any of its ports, may make requests; others may lead here by a link or a frame.
 */
static bool is_from_another_site(const struct http_head *request)
{
    const char *origin = http_get(request, "Origin"), *site = http_get(request, "Sec-Fetch-Site") ?: "none";
    if (origin && !streq(origin, "null")) {
        const char *name = after_prefix(origin, "http://") ?: after_prefix(origin, "https://") ?: "";
        return !streq(name + strspn(name, "0123456789"), strchr(http_get(request, "Host"), '-'));
    }
    bool is_link =
        streq(request->method, "GET") && streq(http_get(request, "Sec-Fetch-Mode") ?: "", "navigate");
    return origin ? !streq(site, "same-origin") : streq(site, "cross-site") && !is_link;
}

/* The keeper knows which ports are Hutch's own, and the browser's. */
static int dial(struct exchange *exchange, const char *port_text, const char *sandbox, struct error *err)
{
    int64_t port;
    if (parse_integer(port_text, 1, UINT16_MAX, &port, err) < 0)
        return error_prefix(err, "the port");
    struct mux *keeper = perform_connect(sandbox, err);
    if (keeper)
        command_dial(exchange, keeper, json_pack("{s:s, s:i}", "op", "dial", "port", (int)port), refuse);
    return keeper ? 0 : -1;
}

/* Under any domain but localhost, a page would share its site with the dashboard or with other sandboxes. */
static int admit(const struct http_head *request, const char *sandbox, const char *given, const char *domain,
                 struct error *err)
{
    if (!secret_matches(given, key_derive("e2b ports", sandbox).text) || !streq(domain ?: "", "localhost"))
        return fail(err, ERR_DENIED, "this host name is not one that getHost() gave");
    if (is_from_another_site(request))
        return fail(err, ERR_DENIED, "requests from other web pages are refused");
    return 0;
}

bool e2b_ports_serve(struct exchange *exchange)
{
    const struct http_head *request = exchange_request(exchange);
    AUTO_FREE char *host = xstrdup(http_get(request, "Host") ?: "");
    char *rest = host;
    const char *port = strsep(&rest, "-"), *sandbox = strsep(&rest, "."), *secret = strsep(&rest, ".");
    if (server.is_private || !secret || !e2b_is_id(sandbox))
        return false;
    struct error err;
    if (admit(request, sandbox, secret, strsep(&rest, ":"), &err) < 0 ||
        dial(exchange, port, sandbox, &err) < 0)
        e2b_reply_error(exchange, error_http_status(err.code), &err);
    return true;
}
