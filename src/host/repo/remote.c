#include "host/repo/remote.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    DIGEST_BYTES = 5,
    SLUG_MAX = 49 /* what a sandbox's name has left */
};

static const char *const schemes[] = {"https", "http", "ssh", "git", "git+ssh", "ssh+git"};

/* Other names of github.com; the first is for ssh on port 443. */
static const char *const github_aliases[] = {"ssh.github.com", "www.github.com"};

static bool take_part(char *part, size_t size, const char *text)
{
    return text && *text && !text[strspn(text, ALPHANUMERIC "._-")] && text[strspn(text, ".")] &&
           (size_t)snprintf(part, size, "%s", text) < size;
}

static int parse_authority(char *authority, bool is_https, struct remote *remote, struct error *err)
{
    char *user_end = strrchr(authority, '@'), *port = user_end ? user_end + 1 : authority;
    char *host = text_lower(strsep(&port, ":"));
    int64_t number = 443;
    if (*host && host[strlen(host) - 1] == '.')
        host[strlen(host) - 1] = '\0';
    if ((port && *port && parse_integer(port, 1, UINT16_MAX, &number, err) < 0) ||
        !take_part(remote->host, sizeof(remote->host), host) || *host == '-')
        return fail(err, ERR_INVALID_ARGUMENT, "it has no valid host name and port");
    FOR_EACH(alias, github_aliases)
        if (streq(host, *alias))
            take_part(remote->host, sizeof(remote->host), "github.com");
    remote->https_port = is_https && number != 443 ? (int)number : 0;
    return 0;
}

static int parse_path(char *path, struct remote *remote, struct error *err)
{
    static const char suffix[] = ".git";
    char *rest;
    char *owner = strtok_r(path, "/", &rest), *name = owner ? strtok_r(NULL, "/", &rest) : NULL;
    if (name && strlen(name) > strlen(suffix) &&
        strcasecmp(name + strlen(name) - strlen(suffix), suffix) == 0)
        name[strlen(name) - strlen(suffix)] = '\0';
    if (!take_part(remote->owner, sizeof(remote->owner), owner) ||
        !take_part(remote->name, sizeof(remote->name), name) || strtok_r(NULL, "/", &rest))
        return fail(err, ERR_INVALID_ARGUMENT, "its path is not OWNER/NAME");
    return 0;
}

int remote_parse(const char *url, struct remote *remote, struct error *err)
{
    url += strspn(url, " \t");
    AUTO_FREE char *copy = xstrndup(url, strcspn(url, " \t\r\n"));
    char *scheme_end = strstr(copy, "://"), *rest = scheme_end ? scheme_end + strlen("://") : copy;
    /* As for git, a colon before any slash makes the short form of ssh. */
    bool known = !scheme_end && copy[strcspn(copy, ":/")] == ':';
    if (scheme_end) {
        *scheme_end = '\0';
        FOR_EACH(scheme, schemes)
            known |= strcasecmp(copy, *scheme) == 0;
    }
    if (!known)
        return fail(err, ERR_INVALID_ARGUMENT, "it is neither an https nor an ssh URL");
    char *authority = strsep(&rest, scheme_end ? "/" : ":");
    struct remote parsed = {0};
    if (parse_authority(authority, scheme_end && strcasecmp(copy, "https") == 0, &parsed, err) < 0 ||
        parse_path(rest ?: authority + strlen(authority), &parsed, err) < 0)
        return -1;
    *remote = parsed;
    return 0;
}

char *remote_label(const struct remote *remote)
{
    return text_lower(xasprintf("%s/%s/%s", remote->host, remote->owner, remote->name));
}

char *remote_sandbox_name(const struct remote *remote)
{
    AUTO_FREE char *label = remote_label(remote);
    uint8_t digest[DIGEST_BYTES];
    char hex[BASE16_ENCODE_LENGTH(DIGEST_BYTES) + 1] = "";
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, strlen(label), (const uint8_t *)label);
    sha256_digest(&hash, sizeof(digest), digest);
    base16_encode_update(hex, sizeof(digest), digest);

    /* The name is also a host name and a part of git's refs, so dots and underscores go. */
    AUTO_FREE char *slug = xstrndup(strchr(label, '/') + 1, SLUG_MAX);
    for (char *at = slug; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '-';
    return xasprintf("ai-%s-%s", slug, hex);
}
