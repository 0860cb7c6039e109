#include "confined/tools/browser/page_load.h"

#include "lib/base/text.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* No public authority issues certificates for these. */
static const char *const local_suffixes[] = {".localhost", ".local", ".internal", ".test"};

/* "localhost:3000" has the form of a scheme too, but a port follows. */
static bool has_scheme(const char *url)
{
    const char *colon = url + strspn(url, LETTERS DIGITS "+-.");
    if (!isalpha((unsigned char)*url) || *colon != ':')
        return false;
    size_t digits = strspn(colon + 1, DIGITS);
    return digits == 0 || !strchr("/?#", colon[1 + digits]);
}

static bool is_plain_http(const char *url)
{
    AUTO_FREE char *authority = xstrndup(url, strcspn(url, "/?#"));
    char *at = strrchr(authority, '@'), *host = at ? at + 1 : authority;
    const char *port = strrchr(host, ':');
    if (port && !strchr(port, ']'))
        return !streq(port, ":443");
    const char *suffix = strrchr(host, '.');
    if (!suffix || *host == '[' || !host[strspn(host, DIGITS ".")])
        return true;
    FOR_EACH(local, local_suffixes)
        if (strcasecmp(suffix, *local) == 0)
            return true;
    return false;
}

char *typed_url_complete(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    AUTO_FREE char *url = xstrndup(text, length);
    bool is_words = url[strcspn(url, "/?# ")] == ' '; /* no host has a space: let Chromium refuse it */
    if (!*url || is_words || has_scheme(url))
        return TAKE(url);
    const char *rest = after_prefix(url, "//") ?: url;
    return xasprintf("%s://%s", *rest == '/' ? "file" : is_plain_http(rest) ? "http" : "https", rest);
}
