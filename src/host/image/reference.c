#include "host/image/reference.h"

#include "lib/base/text.h"

#include <arpa/inet.h>
#include <regex.h>

#define LABEL "[a-z0-9]([a-z0-9-]*[a-z0-9])?"
#define COMPONENT "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"

static bool matches(const char *pattern, const char *text)
{
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        abort();
    bool matched = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return matched;
}

static int set_part(char part[REFERENCE_PART_SIZE], const char *what, const char *pattern, const char *text,
                    struct error *err)
{
    if (strlen(text) >= REFERENCE_PART_SIZE || !matches(pattern, text))
        return fail(err, ERR_INVALID_ARGUMENT, "\"%.*s\" is not %s", REFERENCE_PART_SIZE, text, what);
    memcpy(part, text, strlen(text) + 1);
    return 0;
}

static int set_host(struct reference *reference, char *host, struct error *err)
{
    text_lower(host);
    if (set_part(reference->host, "a host with an optional port",
                 "^(" LABEL "(\\." LABEL ")*|\\[[0-9a-f:]+\\])(:[0-9]+)?$", host, err) < 0)
        return -1;
    const char *colon = strchr(strchr(host, ']') ?: host, ':');
    int64_t port;
    if (colon && parse_integer(colon + 1, 1, UINT16_MAX, &port, err) < 0)
        return error_prefix(err, "the registry's port");
    return 0;
}

static int set_repository(struct reference *reference, const char *text, struct error *err)
{
    return set_part(reference->repository,
                    "a repository: lower-case letters and digits, joined by . _ - or /",
                    "^" COMPONENT "(/" COMPONENT ")*$", text, err);
}

static int parse_parts(char *rest, struct reference *reference, struct error *err)
{
    if (strstr(rest, "://"))
        return fail(err, ERR_INVALID_ARGUMENT, "it is a URL");
    char *name = strsep(&rest, "@");
    if (rest && digest_check(rest, err) < 0)
        return -1;
    if (rest)
        memcpy(reference->digest, rest, DIGEST_SIZE);
    size_t first = strcspn(name, "/");
    if (name[first] && (strcspn(name, ".:") < first || strncasecmp(name, "localhost/", first + 1) == 0) &&
        set_host(reference, strsep(&name, "/"), err) < 0)
        return -1;
    if (set_repository(reference, strsep(&name, ":"), err) < 0)
        return -1;
    return name ? set_part(reference->tag, "a tag: up to 128 letters, digits and . _ -",
                           "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$", name, err)
                : 0;
}

int reference_parse(const char *text, struct reference *reference, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(text);
    *reference = (struct reference){0};
    if (parse_parts(copy, reference, err) == 0)
        return 0;
    error_prefix(err, "\"%.*s\" is not a reference to an image", REFERENCE_PART_SIZE, text);
    return error_hint(err, "write it like registry.example.com/team/app:1.0");
}

int reference_move(const struct reference *from, const char *name, struct reference *to, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(name);
    char *rest = copy;
    *to = *from;
    if (set_host(to, strsep(&rest, "/"), err) < 0)
        return -1;
    return set_repository(to, rest ?: "", err);
}

char *reference_format(const struct reference *reference)
{
    return xasprintf("%s%s%s%s%s%s%s", reference->host, *reference->host ? "/" : "", reference->repository,
                     *reference->tag ? ":" : "", reference->tag, *reference->digest ? "@" : "",
                     reference->digest);
}

bool host_is_loopback(const char *host)
{
    if (*host == '[') {
        AUTO_FREE char *literal = xstrndup(host + 1, strcspn(host + 1, "]"));
        struct in6_addr address;
        return inet_pton(AF_INET6, literal, &address) == 1 && IN6_IS_ADDR_LOOPBACK(&address);
    }
    AUTO_FREE char *name = xstrndup(host, strcspn(host, ":"));
    struct in_addr address;
    if (inet_pton(AF_INET, name, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(name, "localhost") == 0;
}
