#include "confined/gateway/ports/served.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <strings.h>

/* Servers that see these take them over Host, and then refuse the Origin. */
static const char *const dropped_from_requests[] = {
    "Forwarded",          "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "X-Forwarded-Scheme",
    "X-Forwarded-Server", "X-Forwarded-Uri",  "X-Original-Host",  "X-Original-URI",    "X-Original-URL",
};

static const char *const loopback_names[] = {"localhost", "127.0.0.1", "[::1]", "0.0.0.0"};

static bool is_token(const char *parameter)
{
    return after_prefix(parameter, SERVED_TOKEN_PARAMETER "=");
}

static char *without_token(const char *prefix, const char *target)
{
    struct buf out = {0};
    size_t path = strcspn(target, "?");
    buf_printf(&out, "%s%.*s?", prefix, (int)path, target);
    if (!target[path] || !http_append_items(&out, target + path + 1, "&", is_token))
        buf_truncate(&out, out.length - 1);
    return buf_take(&out);
}

char *served_clean_location(const char *target)
{
    /* To a browser, "//host" and its look-alikes name another host, while "/.//host" is a path. */
    bool is_plain = !target[1] || target[1] == '?' || isalnum((unsigned char)target[1]);
    return without_token(is_plain ? "" : "/.", target);
}

/* What follows `origin` in `url`, or NULL if that is of another origin. */
static const char *after_origin(const char *url, const char *origin)
{
    size_t length = strlen(origin);
    return strncasecmp(url, origin, length) == 0 && strchr("/?#", url[length]) ? url + length : NULL;
}

static char *inside_origin(const char *name, int thing)
{
    bool has_port = thing != SERVED_IDE && thing != 80;
    return has_port ? xasprintf("http://%s:%d", name, thing) : xasprintf("http://%s", name);
}

void served_rewrite_request(const struct visit *visit, struct http_head *request)
{
    AUTO_FREE char *origin = inside_origin("localhost", visit->thing);
    AUTO_FREE char *target = without_token("", request->target);
    http_set_target(request, target);
    http_set(request, "Host", after_prefix(origin, "http://"));
    if (http_get(request, "Origin"))
        http_set(request, "Origin", origin);

    /* Another page's address may hold a token of its own. */
    const char *path = after_origin(http_get(request, "Referer") ?: "", visit->origin);
    AUTO_FREE char *referer = path ? without_token(origin, path) : NULL;
    http_remove(request, "Referer");
    if (referer)
        http_add(request, "Referer", referer);

    http_remove_access_cookies(request);
    FOR_EACH(name, dropped_from_requests)
        http_remove(request, *name);
}

static void rewrite_location(const struct visit *visit, struct http_head *response)
{
    FOR_EACH(name, loopback_names) {
        AUTO_FREE char *origin = inside_origin(*name, visit->thing);
        const char *rest = after_origin(http_get(response, "Location") ?: "", origin);
        AUTO_FREE char *location = rest ? xasprintf("%s%s", visit->origin, rest) : NULL;
        if (location)
            http_set(response, "Location", location);
    }
}

void served_rewrite_response(const struct exposure *exposure, const struct visit *visit,
                             struct http_head *response)
{
    http_confine_response(response);
    rewrite_location(visit, response);
    /* Browsers enforce every policy, so the server's own can only narrow this. VS Code frames itself. */
    const char *allowed = exposure->frame_ancestors;
    AUTO_FREE char *policy = xasprintf("frame-ancestors 'self'%s%s", allowed ? " " : "", allowed ?: "");
    http_add(response, "Content-Security-Policy", policy);
}
