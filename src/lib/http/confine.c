#include "lib/http/confine.h"

#include "lib/base/text.h"
#include "lib/http/respond.h"

#include <strings.h>

static const char *const dropped_from_responses[] = {
    "Clear-Site-Data",  /* clears the cookies of the whole domain */
    "X-Accel-Redirect", /* makes nginx serve one of its internal locations */
    HTTP_ERROR_HEADER,
};

bool http_append_items(struct buf *out, const char *list, const char *separator,
                       bool (*is_unwanted)(const char *item))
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

/* Browsers send a cookie without a name as its bare value, which can pass for any other. */
static bool is_our_cookie(const char *pair)
{
    return after_prefix(pair + strspn(pair, " \t="), HTTP_ACCESS_COOKIE);
}

static bool is_domain(const char *attribute)
{
    static const char name[] = "domain";
    attribute += strspn(attribute, " \t");
    return strncasecmp(attribute, name, strlen(name)) == 0;
}

void http_remove_access_cookies(struct http_head *request)
{
    AUTO_BUF struct buf all = {0};
    AUTO_BUF struct buf kept = {0};
    for (size_t i = 0; i < request->header_count; i++)
        if (strcasecmp(request->headers[i].name, "Cookie") == 0)
            buf_printf(&all, "%s%s", all.length > 0 ? "; " : "", request->headers[i].value);
    http_append_items(&kept, buf_text(&all), ";", is_our_cookie);
    http_remove(request, "Cookie");
    if (kept.length > 0)
        http_add(request, "Cookie", kept.data + strspn(kept.data, " "));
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
        http_append_items(&confined, cookie + pair, ";", is_domain);
        http_add(&kept, "Set-Cookie", buf_text(&confined));
    }
    http_remove(response, "Set-Cookie");
    for (size_t i = 0; i < kept.header_count; i++)
        http_add(response, "Set-Cookie", kept.headers[i].value);
}

void http_confine_response(struct http_head *response)
{
    FOR_EACH(name, dropped_from_responses)
        http_remove(response, *name);
    confine_cookies(response);
}
