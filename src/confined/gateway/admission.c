#include "confined/gateway/admission.h"

#include "lib/base/text.h"

#include <strings.h>

struct exposure exposure_copy(const struct exposure *exposure)
{
    struct exposure copy = *exposure;
    copy.public_host = copy.public_host ? xstrdup(copy.public_host) : NULL;
    copy.handle = copy.handle ? xstrdup(copy.handle) : NULL;
    return copy;
}

void exposure_finish(struct exposure *exposure)
{
    free((char *)exposure->public_host);
    free((char *)exposure->handle);
}

bool exposure_is_public_host(const struct exposure *exposure, const char *host)
{
    /* Proxies differ in whether they pass the port on. */
    size_t length = strcspn(host, ":");
    return exposure->public_host && length == strcspn(exposure->public_host, ":") &&
           strncasecmp(host, exposure->public_host, length) == 0;
}

void exposure_add_page_headers(const struct exposure *exposure, struct http_head *response)
{
    const char *allowed = exposure->frame_ancestors;
    AUTO_FREE char *policy = exposure->handle ? xasprintf("frame-ancestors 'self' %s", allowed ?: "")
                                              : xasprintf("frame-ancestors %s", allowed ?: "'none'");
    http_add(response, "Content-Security-Policy", policy);
    http_set(response, "Referrer-Policy", "no-referrer");
    http_set(response, "Cache-Control", "no-store");
    http_set(response, "X-Content-Type-Options", "nosniff");
}

static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    FOR_EACH(name, names) {
        if (strncasecmp(host, *name, strlen(*name)) != 0)
            continue;
        const char *rest = host + strlen(*name);
        int64_t port;
        return !*rest || (*rest == ':' && parse_integer(rest + 1, 1, UINT16_MAX, &port, IGNORE_ERROR) == 0);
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
    AUTO_FREE char *public = exposure->public_host ? xasprintf("https://%s", exposure->public_host) : NULL;
    bool is_own = !origin || (public && strcasecmp(origin, public) == 0) ||
                  (is_loopback(host) && strcasecmp(after_prefix(origin, "http://") ?: "", host) == 0);
    if (!is_own || http_count(request, "Origin") > 1)
        return fail(err, ERR_DENIED, "requests from other web pages are refused");
    return 0;
}
