#include "model/options/origin.h"

#include "lib/base/text.h"

enum {
    HOST_MAX = 253
};

static bool is_host_name(const char *host, size_t length)
{
    return length > 0 && length <= HOST_MAX && *host != '.' && host[length - 1] != '.' &&
           !memmem(host, length, "..", 2);
}

int origin_parse(const char *text, char **origin, struct error *err)
{
    AUTO_FREE char *lower = text_lower(xstrdup(text));
    size_t length = strlen(lower);
    if (length > 0 && lower[length - 1] == '/')
        lower[length - 1] = '\0';

    const char *secure = after_prefix(lower, "https://"), *host = secure ?: after_prefix(lower, "http://") ?: "";
    const char *end = host + strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.");
    int64_t usual = secure ? 443 : 80, port = usual;
    if (!is_host_name(host, (size_t)(end - host)) ||
        (*end && (*end != ':' || parse_integer(end + 1, 1, UINT16_MAX, &port, err) < 0))) {
        fail(err, ERR_INVALID_ARGUMENT, "expected https://HOST[:PORT] or http://HOST[:PORT]");
        return error_hint(err, "for example, https://app.example.com, with no path and no wildcard");
    }
    int kept = (int)(end - lower);
    *origin = port == usual ? xstrndup(lower, (size_t)kept) : xasprintf("%.*s:%d", kept, lower, (int)port);
    return 0;
}

int origin_parse_public(const char *text, char **origin, struct error *err)
{
    AUTO_FREE char *parsed = NULL;
    if (origin_parse(text, &parsed, err) < 0)
        return -1;
    const char *host = after_prefix(parsed, "https://");
    if (!host || !host[strspn(host, "0123456789.:")]) {
        fail(err, ERR_INVALID_ARGUMENT, "expected https:// and a host name");
        return error_hint(err, "links carry tokens, and each served thing gets a name under this one");
    }
    *origin = TAKE(parsed);
    return 0;
}
