#include "confined/gateway/ports/served_rewrite.h"

#include "lib/base/text.h"
#include "lib/http/respond.h"

#include <ctype.h>
#include <strings.h>

/* Servers that see these take them over Host, and then refuse the Origin. */
static const char *const dropped_from_requests[] = {
    "Forwarded",          "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "X-Forwarded-Scheme",
    "X-Forwarded-Server", "X-Forwarded-Uri",  "X-Original-Host",  "X-Original-URI",    "X-Original-URL",
};

static const char *const dropped_from_responses[] = {
    "Clear-Site-Data",  /* clears the cookies of the whole domain */
    "X-Accel-Redirect", /* makes nginx serve one of its internal locations */
    HTTP_ERROR_HEADER,
};

static const char *const loopback_names[] = {"localhost", "127.0.0.1", "[::1]", "0.0.0.0"};

typedef bool item_test(const char *item);

/* Appends the list's items but for the unwanted ones. Returns whether any was kept. */
static bool append_items(struct buf *out, const char *list, const char *separator, item_test *is_unwanted)
{
    AUTO_FREE char *copy = xstrdup(list);
    char *rest = copy;
    bool kept = false;
    for (const char *item; (item = strsep(&rest, separator));) {
        if (is_unwanted(item))
            continue;
        buf_printf(out, "%s%s", kept ? separator : "", item);
        kept = true;
    }
    return kept;
}

static bool is_token(const char *parameter)
{
    return after_prefix(parameter, SERVED_TOKEN_PARAMETER "=");
}

/* Browsers send a cookie without a name as its bare value, which can pass for any other. */
static bool is_our_cookie(const char *pair)
{
    return after_prefix(pair + strspn(pair, " \t="), SERVED_COOKIE_PREFIX);
}

static bool is_domain(const char *attribute)
{
    static const char name[] = "domain";
    attribute += strspn(attribute, " \t");
    return strncasecmp(attribute, name, strlen(name)) == 0;
}

static char *without_token(const char *prefix, const char *target)
{
    struct buf out = {0};
    size_t path = strcspn(target, "?");
    buf_printf(&out, "%s%.*s?", prefix, (int)path, target);
    if (!target[path] || !append_items(&out, target + path + 1, "&", is_token))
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

static void remove_our_cookies(struct http_head *request)
{
    AUTO_BUF struct buf all = {0};
    AUTO_BUF struct buf kept = {0};
    for (size_t i = 0; i < request->header_count; i++)
        if (strcasecmp(request->headers[i].name, "Cookie") == 0)
            buf_printf(&all, "%s%s", all.length > 0 ? "; " : "", request->headers[i].value);
    append_items(&kept, buf_text(&all), ";", is_our_cookie);
    http_remove(request, "Cookie");
    if (kept.length > 0)
        http_add(request, "Cookie", kept.data + strspn(kept.data, " "));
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

    remove_our_cookies(request);
    FOR_EACH(name, dropped_from_requests)
        http_remove(request, *name);
}

/* Without a Domain, a cookie belongs to this name alone. */
static void confine_cookies(struct http_head *response)
{
    AUTO_HEAD struct http_head kept = {0};
    for (size_t i = 0; i < response->header_count; i++) {
        const char *cookie = response->headers[i].value;
        if (strcasecmp(response->headers[i].name, "Set-Cookie") != 0 || is_our_cookie(cookie))
            continue;
        AUTO_BUF struct buf confined = {0};
        size_t pair = strcspn(cookie, ";");
        buf_append(&confined, cookie, pair);
        append_items(&confined, cookie + pair, ";", is_domain);
        http_add(&kept, "Set-Cookie", buf_text(&confined));
    }
    http_remove(response, "Set-Cookie");
    for (size_t i = 0; i < kept.header_count; i++)
        http_add(response, "Set-Cookie", kept.headers[i].value);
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

void served_confine_response(struct http_head *response)
{
    FOR_EACH(name, dropped_from_responses)
        http_remove(response, *name);
    confine_cookies(response);
}

void served_rewrite_response(const struct exposure *exposure, const struct visit *visit,
                             struct http_head *response)
{
    served_confine_response(response);
    rewrite_location(visit, response);
    /* Browsers enforce every policy, so the server's own can only narrow this. VS Code frames itself. */
    const char *allowed = exposure->frame_ancestors;
    AUTO_FREE char *policy = xasprintf("frame-ancestors 'self'%s%s", allowed ? " " : "", allowed ?: "");
    http_add(response, "Content-Security-Policy", policy);
}
