/*
 * A link names its sandbox by a handle, which fits in a DNS label and cannot be guessed without the key.
 * Our own routes are at /link/HANDLE/..., and what a sandbox serves is under the name THING-RANDOM-HANDLE.
 */
#include "host/server/core/links.h"

#include "host/sandbox/store.h"
#include "host/server/core/perform.h"
#include "host/server/core/reply.h"
#include "host/server/core/server.h"
#include "host/server/core/transfer.h"
#include "host/server/router.h"
#include "lib/base/text.h"
#include "lib/http/viewer_files.h"
#include "model/protocol/link.h"

#include <stdio.h>

#define HEX_DIGITS "0123456789abcdef"

enum {
    HANDLE_LENGTH = 20, /* "p65535-RANDOM-HANDLE" must be within a label's 63 characters */
    HOST_MAX = 330,
    ADDRESS_MAX = 512,
    KEEPER_MS = 30000,
};

static struct token handle_of(const char *sandbox)
{
    struct token handle = key_derive("link", sandbox);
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
    char host[ADDRESS_MAX];   /* with its port */
    char domain[ADDRESS_MAX]; /* under which sandboxes' pages have their names */
};

/* `asked` is the host that the caller asked for. */
static struct address address_for(const char *asked)
{
    struct address address = {server.is_https || server.public_origin};
    const char *host = server.public_origin ? after_prefix(server.public_origin, "https://") : asked;
    /* There are no names under an IP address, and plain HTTP is only ever served on loopback. */
    bool is_ip = *host == '[' || host + strspn(host, "0123456789.") == port_of(host);
    bool is_local = is_ip || !address.is_https;
    snprintf(address.host, ADDRESS_MAX, "%s", host);
    snprintf(address.domain, ADDRESS_MAX, "%s%s", is_local ? "localhost" : host,
             is_local ? port_of(host) : "");
    return address;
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
    struct address address = address_of(request);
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
    struct address address = address_of(request);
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

/* To be freed. */
static char *find_by_handle(const char *handle, struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (store_list(&names, err) < 0)
        return NULL;
    for (char **name = names; *name; name++)
        if (secret_matches(handle, handle_of(*name).text))
            return xstrdup(*name);
    fail(err, ERR_NOT_FOUND, "this link leads to no sandbox");
    error_hint(err, "the sandbox was removed, or the server's key has changed");
    return NULL;
}

struct visit {
    struct exchange *exchange;
    struct mux *keeper;
    json_t *request; /* for a connection to the gateway */
    char *sandbox, *file;
    struct stream *verdict;
};

static void visit_destroy(void *context)
{
    struct visit *visit = context;
    stream_abort(visit->verdict);
    mux_destroy(visit->keeper);
    json_decref(visit->request);
    free(visit->sandbox);
    free(visit->file);
    free(visit);
}

static struct stream *connect_gateway(const struct visit *visit)
{
    return channel_lane(mux_call(visit->keeper, json_incref(visit->request), KEEPER_MS, NULL, NULL),
                        LANE_MAIN);
}

/* Our own routes share their origin with the dashboard, which has the key. So a keeper's bytes never run. */
static void make_inert(const struct http_head *request, struct http_head *response)
{
    bool is_json = after_prefix(http_get(response, "Content-Type") ?: "", "application/json");
    http_set(response, "Content-Type", is_json ? "application/json" : "text/plain; charset=utf-8");
    http_set(response, "X-Content-Type-Options", "nosniff");
    http_set(response, "Content-Security-Policy", "sandbox; default-src 'none'");
    http_remove(response, "X-Accel-Redirect");
}

static void forward(struct visit *visit, bool is_own_origin)
{
    struct stream *gateway = connect_gateway(visit);
    transfer_forward(visit->exchange, TAKE(visit->keeper), gateway, is_own_origin ? make_inert : NULL);
    visit_destroy(visit);
}

static int send_viewer_file(const struct visit *visit, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_HEAD struct http_head head = reply_head(200, NULL);
    AUTO_BUF struct buf body = {0}, framing = {0};
    if (site_read(&site, visit->sandbox, err) < 0 || viewer_files_read(visit->file, &head, &body, err) < 0)
        return -1;
    buf_append_text(&framing, "frame-ancestors 'self'");
    for (const char *const *origin = site.settings->embed_origins; origin && *origin; origin++)
        buf_printf(&framing, " %s", *origin);
    http_add(&head, "Content-Security-Policy", framing.data);
    http_add(&head, "Referrer-Policy", "no-referrer");
    exchange_respond(visit->exchange, &head, body.data, body.length);
    return 0;
}

static void on_verdict(void *context)
{
    static const char admitted[] = "HTTP/1.1 200";
    struct visit *visit = context;
    const char *data;
    bool is_in = stream_peek(visit->verdict, &data) >= strlen(admitted);
    if (is_in && memcmp(data, admitted, strlen(admitted)) == 0 && send_viewer_file(visit, IGNORE_ERROR) == 0)
        visit_destroy(visit);
    else if (is_in || stream_ending(visit->verdict))
        forward(visit, true);
}

/* The gateway judges a request for one of the viewer's files, and then we send our own copy. */
static bool ask_for_verdict(struct visit *visit)
{
    struct http_head question = *exchange_request(visit->exchange);
    const char *token = after_prefix(question.target, "/view/"),
               *slash = token ? token + strcspn(token, "/?") : "";
    if (*slash != '/' || question.upgrade || question.framing != HTTP_BODY_NONE ||
        !(streq(question.method, "GET") || streq(question.method, "HEAD")))
        return false;
    visit->file = xstrndup(slash + 1, strcspn(slash + 1, "?"));
    question.method = (char[]){"HEAD"};
    AUTO_BUF struct buf text = {0};
    http_head_write(&question, &text);
    stream_write(visit->verdict = connect_gateway(visit), text.data, text.length);
    stream_watch(visit->verdict, on_verdict, visit);
    exchange_watch(visit->exchange, visit_destroy, visit);
    return true;
}

bool links_serve(struct exchange *exchange)
{
    struct http_head *request = exchange_request(exchange);
    AUTO_FREE char *host = host_of(request);
    const char *in_host = handle_in_host(host), *in_path = after_prefix(request->target, LINK_PREFIX);
    if (server.is_private || !(in_host || in_path))
        return false;
    AUTO_FREE char *handle = xstrndup(in_host ?: in_path, in_host ? HANDLE_LENGTH : strcspn(in_path, "/"));
    struct address address = address_for(in_host ? in_host + HANDLE_LENGTH + 1 : host);
    if (!in_host)
        http_set_target(request, in_path[strlen(handle)] ? in_path + strlen(handle) : "/");
    const char *https_host = !address.is_https ? NULL : in_host ? address.domain : address.host;
    struct error err;
    struct visit *visit = NEW(struct visit);
    *visit = (struct visit){
        exchange, .sandbox = find_by_handle(handle, &err),
        .request = json_pack("{ss ss ss*}", "op", "gateway", "handle", handle, "https_host", https_host)};
    key_remove(request);
    if (!visit->sandbox || !(visit->keeper = perform_connect(visit->sandbox, &err))) {
        AUTO_FREE char *method = xstrdup(request->method);
        struct stream *client = exchange_take(exchange);
        http_refuse(client, method, error_http_status(err.code), &err);
        stream_close(client);
        visit_destroy(visit);
    } else if (in_host || !ask_for_verdict(visit)) {
        forward(visit, !in_host);
    }
    return true;
}
