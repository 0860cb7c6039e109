#include "model/network/destination.h"

#include "lib/base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

enum {
    LABEL_MAX = 63
};

static const char name_bytes[] = "abcdefghijklmnopqrstuvwxyz0123456789-_";

static void set_address(struct destination *destination, struct address address)
{
    destination->is_address = true;
    destination->address = address;
    snprintf(destination->host, sizeof(destination->host), "%s", address_format(&address).text);
}

static bool parse_bracketed(const char *text, struct address *address)
{
    size_t length = strlen(text);
    if (text[0] != '[' || text[length - 1] != ']' || !strchr(text, ':'))
        return false;
    AUTO_FREE char *inner = xstrndup(text + 1, length - 2);
    return address_parse(inner, address);
}

static bool is_number(const char *label)
{
    const char *hex = after_prefix(label, "0x");
    return hex ? !hex[strspn(hex, "0123456789abcdef")] : !label[strspn(label, "0123456789")];
}

static int parse_host(const char *text, struct destination *destination, struct error *err)
{
    if (text[0] == '[') {
        struct address address;
        if (!parse_bracketed(text, &address))
            return fail(err, ERR_INVALID_ARGUMENT, "\"%.300s\" is not an IPv6 address", text);
        set_address(destination, address);
        return 0;
    }

    size_t length = strlen(text);
    length -= length > 0 && text[length - 1] == '.';
    if (length > HOST_NAME_LENGTH_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "a host name is longer than %d bytes", HOST_NAME_LENGTH_MAX);
    char *name = destination->host;
    for (size_t i = 0; i < length; i++)
        name[i] = text[i] >= 'A' && text[i] <= 'Z' ? (char)(text[i] - 'A' + 'a') : text[i];
    name[length] = '\0';

    const char *label = name;
    for (;;) {
        size_t size = strspn(label, name_bytes);
        if (size == 0 || size > LABEL_MAX || (label[size] != '.' && label[size] != '\0')) {
            fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not a host name", text);
            return error_hint(err,
                              "a name is parts of 1 to 63 ASCII letters, digits, - and _, joined by dots; "
                              "write an international name in its xn-- form");
        }
        if (label[size] == '\0')
            break;
        label += size + 1;
    }
    /* As in browsers, what ends in a number is an address or nothing: a resolver must never see it. */
    if (is_number(label)) {
        struct in_addr ipv4;
        if (!inet_aton(name, &ipv4))
            return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not an IPv4 address", text);
        set_address(destination, address_from_ipv4(ipv4));
    }
    return 0;
}

int destination_parse(const char *authority, int default_port, struct destination *destination,
                      struct error *err)
{
    if (strchr(authority, '@')) {
        fail(err, ERR_INVALID_ARGUMENT, "a destination cannot hold a user name or password");
        return error_hint(err, "send them in an Authorization header");
    }
    const char *colon = strchrnul(authority[0] == '[' ? strchrnul(authority, ']') : authority, ':');
    AUTO_FREE char *host = xstrndup(authority, (size_t)(colon - authority));
    struct destination parsed = {0};
    if (parse_host(host, &parsed, err) < 0)
        return -1;
    int64_t port = default_port;
    if (*colon && colon[1] && parse_integer(colon + 1, 1, UINT16_MAX, &port, err) < 0)
        return error_prefix(err, "the port of %s", parsed.host);
    if (port == 0)
        return fail(err, ERR_INVALID_ARGUMENT, "no port is given for %s", parsed.host);
    parsed.port = (int)port;
    *destination = parsed;
    return 0;
}

int destination_parse_url(const char *url, struct destination *destination, const char **rest,
                          struct error *err)
{
    static const char *const schemes[] = {"http://", "ws://"};
    FOR_EACH(scheme, schemes) {
        if (strncasecmp(url, *scheme, strlen(*scheme)) != 0)
            continue;
        const char *start = url + strlen(*scheme);
        size_t length = strcspn(start, "/?");
        AUTO_FREE char *authority = xstrndup(start, length);
        if (destination_parse(authority, 80, destination, err) < 0)
            return -1;
        *rest = start + length;
        return 0;
    }
    fail(err, ERR_INVALID_ARGUMENT, "this is a proxy, and the request does not name a whole http:// URL");
    return error_hint(err, "for https and other protocols, open a tunnel with CONNECT HOST:PORT");
}

struct destination_text destination_format(const struct destination *destination, int default_port)
{
    struct destination_text out;
    int length = snprintf(out.text, sizeof(out.text), strchr(destination->host, ':') ? "[%s]" : "%s",
                          destination->host);
    if (destination->port != default_port)
        snprintf(out.text + length, sizeof(out.text) - (size_t)length, ":%d", destination->port);
    return out;
}

static int bad_pin(const char *text, const char *why, struct error *err)
{
    fail(err, ERR_INVALID_ARGUMENT, "--add-host \"%.300s\": %s", text, why);
    return error_hint(err, "write NAME:IP, such as db.example:10.0.0.5 or db.example:[fd00::5]");
}

int egress_parse_pin(const char *text, char **name, char **address, struct error *err)
{
    const char *colon = strchr(text, ':');
    if (!colon)
        return bad_pin(text, "the address is missing", err);
    AUTO_FREE char *host = xstrndup(text, (size_t)(colon - text));
    struct destination named = {0};
    struct address parsed;
    if (parse_host(host, &named, err) < 0)
        return bad_pin(text, err->message, err);
    if (named.is_address)
        return bad_pin(text, "a name must come first, not an address", err);
    if (!parse_bracketed(colon + 1, &parsed) && !address_parse(colon + 1, &parsed))
        return bad_pin(text, "what follows the name is not an IP address", err);
    *name = xstrdup(named.host);
    *address = xstrdup(address_format(&parsed).text);
    return 0;
}
