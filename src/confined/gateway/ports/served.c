#include "confined/gateway/ports/served.h"

#include "lib/base/text.h"

#include <stdio.h>
#include <strings.h>

enum {
    HOST_MAX = 330 /* a label, a domain and a port */
};

static struct token derive(const struct served *served, int thing, const char *use)
{
    AUTO_FREE char *purpose = xasprintf("served %d %s", thing, use);
    return token_derive(served->secret, served->secret_size, purpose);
}

static char *label_prefix(int thing)
{
    return thing == SERVED_IDE ? xstrdup("ide-") : xasprintf("p%d-", thing);
}

char *served_url(const struct served *served, int thing)
{
    const struct exposure *exposure = served->exposure;
    AUTO_FREE char *prefix = label_prefix(thing);
    AUTO_FREE char *local = xasprintf("localhost:%d", exposure->port);
    struct token name = derive(served, thing, "name"), token = derive(served, thing, "token");
    return xasprintf("%s://%s%s.%s/?" SERVED_TOKEN_PARAMETER "=%s", exposure->public_host ? "https" : "http",
                     prefix, name.text, exposure->public_host ?: local, token.text);
}

/* Any port will do, as the gateway's may have been forwarded. */
static bool is_localhost(const char *host)
{
    static const char name[] = "localhost";
    if (strncasecmp(host, name, strlen(name)) != 0)
        return false;
    const char *rest = host + strlen(name);
    return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
}

bool served_claims(const struct served *served, const struct http_head *request)
{
    const char *host = http_get(request, "Host") ?: "", *dot = strchr(host, '.');
    return http_count(request, "Host") == 1 && dot && strlen(host) <= HOST_MAX &&
           !exposure_is_public_host(served->exposure, host) &&
           (is_localhost(dot + 1) || exposure_is_public_host(served->exposure, dot + 1));
}

static bool identify(const struct served *served, const struct http_head *request, struct visit *visit)
{
    if (!served_claims(served, request))
        return false;
    AUTO_FREE char *host = text_lower(xstrdup(http_get(request, "Host")));
    long thing = *host == 'p' ? strtol(host + 1, NULL, 10) : SERVED_IDE;
    if (thing < 0 || thing > UINT16_MAX)
        return false;
    AUTO_FREE char *prefix = label_prefix((int)thing);
    const char *random = after_prefix(host, prefix);
    struct token name = derive(served, (int)thing, "name");
    const char *handle = served->exposure->handle;
    AUTO_FREE char *ending = handle ? xasprintf("-%s.", handle) : xstrdup(".");
    if (!random || !token_matches(&name, random, strcspn(random, "-.")) ||
        !after_prefix(random + TOKEN_LENGTH, ending))
        return false;

    int label = (int)strcspn(host, ".");
    const char *domain = host + label + 1;
    *visit =
        (struct visit){.thing = (int)thing, .is_public = exposure_is_public_host(served->exposure, domain)};
    snprintf(visit->origin, sizeof(visit->origin), "%s://%.*s.%s", visit->is_public ? "https" : "http", label,
             host, visit->is_public ? served->exposure->public_host : domain);
    return true;
}

/* Whether any item of the list begins with `name` and has the token as its value. */
static bool list_holds(const char *list, const char *separators, const char *name, const struct token *token)
{
    for (size_t length; *(list += strspn(list, separators)); list += length) {
        length = strcspn(list, separators);
        const char *equals = memchr(list, '=', length);
        if (equals && after_prefix(list, name) &&
            token_matches(token, equals + 1, length - (size_t)(equals + 1 - list)))
            return true;
    }
    return false;
}

/* A page's script can add cookies of the same name, so one right value among them is enough. */
static bool has_cookie(const struct http_head *request, const struct token *cookie)
{
    for (const struct http_header *header = request->headers;
         header < request->headers + request->header_count; header++)
        if (strcasecmp(header->name, "Cookie") == 0 &&
            list_holds(header->value, "; ", HTTP_ACCESS_COOKIE, cookie))
            return true;
    return false;
}

/*
 * SameSite cannot be relied on: the cookie for frames has none, and all names under a public one are one
 * site. So another page may only lead here by a link, or by a frame, which frame-ancestors then judges.
 */
static bool is_from_another_page(const struct http_head *request, const struct visit *visit)
{
    const char *origin = http_get(request, "Origin"), *site = http_get(request, "Sec-Fetch-Site") ?: "none";
    /* A form on a page whose referrer policy is no-referrer sends "null", even to its own origin. */
    bool is_own = !origin || strcasecmp(origin, visit->origin) == 0 ||
                  (streq(origin, "null") && streq(site, "same-origin"));
    bool is_link =
        streq(request->method, "GET") && streq(http_get(request, "Sec-Fetch-Mode") ?: "", "navigate");
    return !is_own || http_count(request, "Origin") > 1 ||
           !(is_link || streq(site, "none") || streq(site, "same-origin"));
}

static int fail_stale(struct error *err, const char *what)
{
    fail(err, ERR_DENIED, "%s", what);
    return error_hint(err,
                      "open the whole link that `hutch port` or `hutch status` prints; links change when "
                      "a sandbox stops");
}

int served_admit(const struct served *served, const struct http_head *request, struct visit *visit,
                 struct error *err)
{
    if (!identify(served, request, visit))
        return fail_stale(err, "nothing is served under this name");
    if (*request->target != '/' || streq(request->method, "CONNECT"))
        return fail(err, ERR_INVALID_ARGUMENT, "the request must be for a path");
    if (is_from_another_page(request, visit))
        return fail(err, ERR_DENIED, "requests from other web pages are refused");

    struct token token = derive(served, visit->thing, "token"),
                 cookie = derive(served, visit->thing, "cookie");
    const char *query = strchr(request->target, '?');
    visit->has_token = query && list_holds(query + 1, "&", SERVED_TOKEN_PARAMETER "=", &token);
    if (!visit->has_token && !has_cookie(request, &cookie))
        return fail_stale(err, "the link's token, or the cookie made from it, is missing or wrong");
    return 0;
}

void served_grant(const struct served *served, const struct visit *visit, struct http_head *response)
{
    struct token cookie = derive(served, visit->thing, "cookie");
    /* Not every client keeps a Secure cookie from http://NAME.localhost, and a frame keeps no other. */
    AUTO_FREE char *plain = xasprintf(HTTP_ACCESS_COOKIE "=%s; Path=/; HttpOnly; SameSite=Lax%s", cookie.text,
                                      visit->is_public ? "; Secure" : "");
    AUTO_FREE char *framed = xasprintf(
        HTTP_ACCESS_COOKIE "_framed=%s; Path=/; HttpOnly; SameSite=None; Secure; Partitioned", cookie.text);
    http_add(response, "Set-Cookie", plain);
    if (served->exposure->frame_ancestors)
        http_add(response, "Set-Cookie", framed);
    http_set(response, "Cache-Control", "no-store");
}
