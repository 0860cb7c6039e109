#include "confined/proxy/upstream.h"

#include "lib/base/text.h"
#include "lib/http/url.h"
#include "model/network/rule.h"

#include <nettle/base64.h>

static const char *first_set(const char *const *names, const char **chosen)
{
    for (; *names; names++) {
        const char *value = getenv(*names);
        *chosen = *names;
        if (value && *value)
            return value;
    }
    return NULL;
}

/* As in curl, a name covers its subdomains, with or without a leading dot. */
static bool is_exempt(const struct destination *destination)
{
    const char *name;
    AUTO_FREE char *list = xstrdup(first_set((const char *[]){"no_proxy", "NO_PROXY", NULL}, &name) ?: "");
    for (char *rest = list, *entry; (entry = strsep(&rest, ", "));) {
        struct rule rule;
        if (streq(entry, "*"))
            return true;
        if (rule_parse(entry + strspn(entry, "*."), &rule, IGNORE_ERROR) < 0)
            continue;
        if (destination->is_address && rule_matches_address(&rule, &destination->address, destination->port))
            return true;
        AUTO_FREE char *with_subdomains = xasprintf("**.%s", rule.text);
        if (*rule.pattern && rule_parse(with_subdomains, &rule, IGNORE_ERROR) == 0 &&
            rule_matches_host(&rule, destination))
            return true;
    }
    return false;
}

static int encode_credentials(const char *userinfo, struct upstream *upstream, struct error *err)
{
    static const char scheme[] = "Basic ";
    AUTO_BUF struct buf plain = {0};
    url_unescape(userinfo, &plain);
    if (!strchr(userinfo, ':'))
        buf_append_text(&plain, ":");
    if (sizeof(scheme) + BASE64_ENCODE_RAW_LENGTH(plain.length) > sizeof(upstream->authorization))
        return fail(err, ERR_UNAVAILABLE, "its password is too long");
    base64_encode_raw(stpcpy(upstream->authorization, scheme), plain.length, (const uint8_t *)plain.data);
    return 0;
}

static int parse_proxy(const char *url, struct upstream *upstream, struct error *err)
{
    const char *separator = strstr(url, "://"), *rest = separator ? separator + 3 : url;
    if (separator && strncasecmp(url, "http://", 7) != 0)
        return fail(err, ERR_UNAVAILABLE, "only an http:// proxy is supported");
    AUTO_FREE char *authority = xstrndup(rest, strcspn(rest, "/"));
    char *at = strrchr(authority, '@');
    *upstream = (struct upstream){0};
    if (at)
        *at = '\0';
    if (destination_parse(at ? at + 1 : authority, 80, &upstream->proxy, err) < 0)
        return fail(err, ERR_UNAVAILABLE, "it is not of the form http://[USER:PASSWORD@]HOST[:PORT]");
    return at ? encode_credentials(authority, upstream, err) : 0;
}

int upstream_choose(const struct destination *destination, bool is_http, struct upstream *upstream,
                    struct error *err)
{
    const char *names[] = {is_http ? "http_proxy" : "https_proxy", is_http ? "HTTP_PROXY" : "HTTPS_PROXY",
                           "all_proxy", "ALL_PROXY", NULL};
    const char *name, *url = first_set(names, &name);
    if (!url || is_exempt(destination))
        return 0;
    return parse_proxy(url, upstream, err) < 0 ? error_prefix(err, "cannot use the host's %s", name) : 1;
}
