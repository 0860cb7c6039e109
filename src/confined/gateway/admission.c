#include "confined/gateway/admission.h"

#include "lib/base/text.h"

#include <strings.h>

static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    FOR_EACH(name, names) {
        if (strncasecmp(host, *name, strlen(*name)) != 0)
            continue;
        const char *rest = host + strlen(*name);
        int64_t port;
        struct error ignored;
        return !*rest || (*rest == ':' && parse_integer(rest + 1, 1, UINT16_MAX, &port, &ignored) == 0);
    }
    return false;
}

int admission_check_source(const struct exposure *exposure, const struct http_head *request,
                           struct error *err)
{
    const char *host = http_get(request, "Host") ?: "";
    bool is_https = exposure->handle && exposure_is_public_host(exposure, host);
    if (http_count(request, "Host") != 1 || !(is_https || is_loopback(host)))
        return fail(err, ERR_DENIED, "the Host header must be 127.0.0.1, localhost or [::1]");

    /* Some WebSocket libraries give the server's own origin. Pages give none for images and links. */
    const char *origin = http_get(request, "Origin");
    bool is_foreign =
        origin && strcasecmp(after_prefix(origin, is_https ? "https://" : "http://") ?: "", host) != 0;
    if (is_foreign || http_count(request, "Origin") > 1 ||
        !streq(http_get(request, "Sec-Fetch-Site") ?: "none", "none"))
        return fail(err, ERR_DENIED, "requests from web pages are refused");
    return 0;
}

int admission_check_page_source(const struct exposure *exposure, const struct http_head *request,
                                struct error *err)
{
    const char *host = http_get(request, "Host");
    if (http_count(request, "Host") != 1 || !(is_loopback(host) || exposure_is_public_host(exposure, host))) {
        fail(err, ERR_DENIED, "the Host header must be 127.0.0.1, localhost, [::1] or that of --public-url");
        return error_hint(err,
                          "behind a reverse proxy, give --public-url to the sandbox or to `hutch serve`");
    }
    const char *origin = http_get(request, "Origin");
    bool is_own = !origin || (exposure->public_origin && strcasecmp(origin, exposure->public_origin) == 0) ||
                  (is_loopback(host) && strcasecmp(after_prefix(origin, "http://") ?: "", host) == 0);
    if (!is_own || http_count(request, "Origin") > 1)
        return fail(err, ERR_DENIED, "requests from other web pages are refused");
    return 0;
}
