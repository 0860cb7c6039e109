/*
 * A link names its sandbox by a handle, which fits in a DNS label and cannot be guessed without the key.
 * Our own routes are at /link/HANDLE/..., and what a sandbox serves is under the name THING-RANDOM-HANDLE.
 */
#include "host/server/core/links.h"

#include "host/sandbox/store.h"
#include "host/server/core/perform.h"
#include "host/server/core/server.h"
#include "lib/base/text.h"
#include "lib/http/token.h"
#include "lib/io/relay.h"
#include "model/protocol/link.h"

#include <nettle/memops.h>

#define HEX_DIGITS "0123456789abcdef"

enum {
    HANDLE_LENGTH = 20, /* "p65535-RANDOM-HANDLE" must be within a label's 63 characters */
    HOST_MAX = 330,
    KEEPER_MS = 30000,
};

static struct token handle_of(const char *sandbox)
{
    AUTO_FREE char *purpose = xasprintf("link %s", sandbox);
    struct token handle = token_derive((const uint8_t *)server.key, strlen(server.key), purpose);
    handle.text[HANDLE_LENGTH] = '\0';
    return handle;
}

/* The Host header in lower case, or the server's own address if it is unfit for a URL. To be freed. */
static char *host_of(const struct http_head *request)
{
    AUTO_FREE char *host = text_lower(xstrdup(http_get(request, "Host") ?: ""));
    size_t length = strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]");
    return length > 0 && length <= HOST_MAX && !host[length] ? TAKE(host)
                                                             : xasprintf("127.0.0.1:%d", server.port);
}

/* ":PORT", or nothing. */
static const char *port_of(const char *host)
{
    return strchrnul(strrchr(host, ']') ?: host, ':');
}

/* Where callers reach the server. */
struct address {
    bool is_https;
    char *host;   /* with its port */
    char *domain; /* under which sandboxes' pages have their names */
};

static void address_clear(struct address *address)
{
    free(address->host);
    free(address->domain);
}
#define AUTO_ADDRESS __attribute__((cleanup(address_clear)))

/* `asked` is the host that the caller asked for. */
static struct address address_for(const char *asked)
{
    bool is_https = server.is_https || server.public_origin;
    const char *host = server.public_origin ? after_prefix(server.public_origin, "https://") : asked;
    /* There are no names under an IP address, and plain HTTP is only ever served on loopback. */
    bool is_ip = *host == '[' || host + strspn(host, "0123456789.") == port_of(host);
    return (struct address){is_https, xstrdup(host),
                            is_ip || !is_https ? xasprintf("localhost%s", port_of(host)) : xstrdup(host)};
}

static struct address address_of(const struct http_head *request)
{
    AUTO_FREE char *host = host_of(request);
    return address_for(host);
}

/* What follows the scheme of one of the gateway's URLs; or NULL. Its path has to be plain. */
static const char *after_scheme(const json_t *entry, const char *key)
{
    const char *end = strstr(json_get_string(entry, key, ""), "://");
    const char *rest = end ? end + strlen("://") : "";
    return link_path_is_plain(strchrnul(rest, '/')) ? rest : NULL;
}

static void present_route(const struct address *address, const char *handle, json_t *entry)
{
    /* In this order, since the first is made from the third. */
    static const struct {
        const char *key, *scheme, *from, *ending;
    } links[] = {
        {"display_url", "ws", "viewer_url", "vnc"},
        {"cdp_url", "ws", "cdp_url", ""},
        {"viewer_url", "http", "viewer_url", ""},
        {"watch_url", "http", "watch_url", ""},
    };
    FOR_EACH(link, links) {
        const char *rest = after_scheme(entry, link->from);
        if (rest)
            json_object_set_new(entry, link->key,
                                json_sprintf("%s%s://%s" LINK_PREFIX "%s%s%s", link->scheme,
                                             address->is_https ? "s" : "", address->host, handle,
                                             strchrnul(rest, '/'), link->ending));
        else
            json_object_del(entry, link->key);
    }
}

static void present_name(const struct address *address, const char *handle, json_t *entry)
{
    const char *rest = after_scheme(entry, "url");
    if (rest && link_label_length(rest))
        json_object_set_new(entry, "url",
                            json_sprintf("http%s://%.*s-%s.%s%s", address->is_https ? "s" : "",
                                         (int)link_label_length(rest), rest, handle, address->domain,
                                         strchrnul(rest, '/')));
    else
        json_object_del(entry, "url");
}

void links_present_status(const struct http_head *request, json_t *status)
{
    json_t *services = json_object_get(status, "services");
    if (server.is_private || !services)
        return;
    AUTO_ADDRESS struct address address = address_of(request);
    struct token handle = handle_of(json_get_string(status, "name", ""));
    json_object_del(status, "gateway_port");
    const char *name;
    json_t *service, *kit, *port;
    json_object_foreach(services, name, service)
        present_route(&address, handle.text, service);
    present_name(&address, handle.text, json_object_get(services, "ide"));
    size_t i, j;
    json_array_foreach(json_object_get(status, "kits"), i, kit)
        json_array_foreach(json_object_get(kit, "ports"), j, port)
            present_name(&address, handle.text, port);
}

void links_present_port(const struct http_head *request, const char *sandbox, json_t *result)
{
    if (server.is_private)
        return;
    AUTO_ADDRESS struct address address = address_of(request);
    present_name(&address, handle_of(sandbox).text, result);
}

/* Where the handle is in a host of the form THING-RANDOM-HANDLE.DOMAIN; or NULL. */
static const char *handle_in_host(const char *host)
{
    const char *random = strchr(host, '-');
    if (!random || strspn(++random, HEX_DIGITS) != TOKEN_LENGTH || random[TOKEN_LENGTH] != '-')
        return NULL;
    const char *handle = random + TOKEN_LENGTH + 1;
    return strspn(handle, HEX_DIGITS) == HANDLE_LENGTH && handle[HANDLE_LENGTH] == '.' ? handle : NULL;
}

static struct mux *connect_by_handle(const char *handle, struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (store_list(&names, err) < 0)
        return NULL;
    for (char **name = names; *name && strlen(handle) == HANDLE_LENGTH; name++)
        if (memeql_sec(handle_of(*name).text, handle, HANDLE_LENGTH))
            return perform_connect(*name, err);
    fail(err, ERR_NOT_FOUND, "this link leads to no sandbox");
    error_hint(err, "the sandbox was removed, or the server's key has changed");
    return NULL;
}

static void on_relayed(void *context, uint64_t sent, uint64_t received)
{
    mux_destroy(context);
}

static void forward(struct exchange *exchange, const char *handle, const char *https_host)
{
    struct error err;
    struct mux *keeper = connect_by_handle(handle, &err);
    if (!keeper) {
        AUTO_FREE char *method = xstrdup(exchange_request(exchange)->method);
        struct stream *client = exchange_take(exchange);
        http_refuse(client, method, error_http_status(err.code), &err);
        stream_close(client);
        return;
    }
    json_t *request = json_pack("{ss ss ss*}", "op", "gateway", "handle", handle, "https_host", https_host);
    struct stream *ours, *theirs;
    stream_pair(&ours, &theirs);
    relay_start(channel_lane(mux_call(keeper, request, KEEPER_MS, NULL, NULL), LANE_MAIN), ours, on_relayed,
                keeper);
    key_remove(exchange_request(exchange));
    exchange_forward(exchange, theirs, NULL);
}

bool links_serve(struct exchange *exchange)
{
    struct http_head *request = exchange_request(exchange);
    AUTO_FREE char *host = host_of(request);
    const char *in_host = handle_in_host(host), *in_path = after_prefix(request->target, LINK_PREFIX);
    if (server.is_private || !(in_host || in_path))
        return false;
    AUTO_FREE char *handle = xstrndup(in_host ?: in_path, in_host ? HANDLE_LENGTH : strcspn(in_path, "/"));
    AUTO_ADDRESS struct address address = address_for(in_host ? in_host + HANDLE_LENGTH + 1 : host);
    if (!in_host)
        http_set_target(request, in_path[strlen(handle)] ? in_path + strlen(handle) : "/");
    forward(exchange, handle, !address.is_https ? NULL : in_host ? address.domain : address.host);
    return true;
}
