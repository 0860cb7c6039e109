/* Reads a connection's first request, checks it, and hands it to a route. */
#include "confined/gateway/gateway.h"

#include "confined/gateway/cdp/cdp_route.h"
#include "confined/gateway/ports/served_route.h"
#include "confined/gateway/vnc/viewers.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "lib/http/await.h"
#include "lib/http/respond.h"
#include "lib/http/viewer_files.h"
#include "lib/io/listener.h"
#include "model/options/config.h"
#include "model/protocol/link.h"

#include <netinet/in.h>
#include <sys/queue.h>

enum {
    HEAD_MS = 10000,
    VISITORS_MAX = 128,
};

/* A connection that has not been admitted: it has yet to send a head, or to hang up after a refusal. */
struct visitor {
    TAILQ_ENTRY(visitor) link;
    struct gateway *gateway;
    bool inside;
    struct exposure exposure;
    struct stream *stream;
    struct http_reader *reader; /* NULL once refused */
    struct timer *deadline;
};

struct lobby {
    TAILQ_HEAD(, visitor) visitors;
    size_t count;
};

struct gateway {
    struct gateway_setup setup;
    struct listener *listener;
    struct exposure exposure;
    struct lobby lobbies[2]; /* indexed by `inside`, so that neither side can crowd out the other */
    struct cdp_route cdp;
    struct viewers viewers;
    struct vnc_listener *vnc;
    struct served_route served;
};

/* Routes with the same prefix differ only in their token, and in whom that admits. */
static const struct route {
    const char *prefix;
    const char *purpose; /* of the token that follows it */
    bool open_inside, for_pages;
    enum person_kind person; /* who opens those pages */
} routes[] = {
    {"/cdp", "/cdp", .open_inside = true},
    {"/launch", "/launch", .open_inside = true},
    {"/view", "view", .for_pages = true, .person = PERSON_VIEWER},
    {"/view", "watch", .for_pages = true, .person = PERSON_WATCHER},
};

/* The length of a path's first segment. */
static size_t segment_length(const char *path)
{
    return strcspn(path, "/?");
}

static const struct route *find_route(const char *target, bool inside)
{
    FOR_EACH(route, routes) {
        const char *rest = after_prefix(target, route->prefix);
        if (rest && segment_length(rest) == 0 && (route->open_inside || !inside))
            return route;
    }
    return NULL;
}

/* `path` is what follows the prefix. */
static const struct route *find_by_token(const struct gateway *gateway, const char *prefix, const char *path)
{
    FOR_EACH(route, routes) {
        struct token token = token_derive(gateway->setup.secret, gateway->setup.secret_size, route->purpose);
        if (streq(route->prefix, prefix) && *path == '/' &&
            token_matches(&token, path + 1, segment_length(path + 1)))
            return route;
    }
    return NULL;
}

/* What the URLs of our WebSockets begin with, for a client that asked for `host`. To be freed. */
static char *socket_root(const struct exposure *exposure, const char *host)
{
    if (!exposure->handle)
        return xasprintf("ws://%s", host);
    return xasprintf("%s://%s" LINK_PREFIX "%s", exposure->public_host ? "wss" : "ws",
                     exposure->public_host ?: host, exposure->handle);
}

static int admit(struct visitor *visitor, const struct http_head *head, struct error *err)
{
    struct gateway *gateway = visitor->gateway;
    const struct exposure *exposure = &visitor->exposure;
    struct served served = {exposure, gateway->setup.secret, gateway->setup.secret_size};
    if (!visitor->inside && served_claims(&served, head)) {
        if (served_route_serve(&gateway->served, &served, visitor->stream, visitor->reader, err) < 0)
            return -1;
        visitor->reader = NULL;
        return 0;
    }
    const struct route *route = find_route(head->target, visitor->inside);
    if ((route && route->for_pages ? admission_check_page_source(exposure, head, err)
                                   : admission_check_source(exposure, head, err)) < 0)
        return -1;
    if (!route) {
        fail(err, ERR_NOT_FOUND, "nothing is served at this path");
        return error_hint(err, "URLs begin as %s gives them",
                          visitor->inside ? "$HUTCH_CDP_URL" : "`hutch status`");
    }

    const char *path = head->target + strlen(route->prefix);
    if (!visitor->inside) {
        route = find_by_token(gateway, route->prefix, path);
        if (!route) {
            fail(err, ERR_DENIED, "the URL's token is missing or wrong");
            return error_hint(err,
                              "tokens change when a sandbox stops; `hutch status` prints the current URL");
        }
        path += 1 + TOKEN_LENGTH;
    }
    AUTO_FREE char *root = socket_root(exposure, http_get(head, "Host"));
    AUTO_FREE char *base = xasprintf("%s%.*s", root, (int)(path - head->target), head->target);
    struct admitted request = {visitor->stream, head, base, path, visitor->inside, exposure};
    if (route->for_pages)
        return viewer_route_serve(&gateway->viewers, &request, route->person, err);
    if (streq(route->prefix, "/cdp"))
        return cdp_route_serve(&gateway->cdp, &request, err);
    return gateway->setup.launch(gateway->setup.context, &request, err);
}

static void dismiss(void *context)
{
    struct visitor *visitor = context;
    struct lobby *lobby = &visitor->gateway->lobbies[visitor->inside];
    TAILQ_REMOVE(&lobby->visitors, visitor, link);
    lobby->count--;
    stream_abort(visitor->stream);
    http_reader_destroy(visitor->reader);
    timer_destroy(visitor->deadline);
    exposure_finish(&visitor->exposure);
    free(visitor);
}

static void on_visitor_change(void *context)
{
    struct visitor *visitor = context;
    if (visitor->reader) {
        struct error err;
        int got = http_await_head(visitor->reader, visitor->stream, &err);
        if (got == 0)
            return;
        if (got > 0 && admit(visitor, http_reader_head(visitor->reader), &err) == 0) {
            visitor->stream = NULL;
            dismiss(visitor);
            return;
        }
        const char *method = got > 0 ? http_reader_head(visitor->reader)->method : "";
        http_refuse(visitor->stream, method, error_http_status(err.code), &err);
        http_reader_destroy(TAKE(visitor->reader));
        stream_end(visitor->stream);
    }
    /* It stays in the lobby until it hangs up, so that refused connections are capped as well. */
    stream_consume(visitor->stream, stream_peek(visitor->stream, NULL));
    if (stream_ended(visitor->stream) && stream_queued(visitor->stream) == 0) {
        stream_close(TAKE(visitor->stream));
        dismiss(visitor);
    }
}

static void receive(struct gateway *gateway, struct stream *stream, bool inside,
                    const struct exposure *exposure)
{
    /* A real client sends its head at once, so the oldest visitor is the one to lose its place. */
    struct lobby *lobby = &gateway->lobbies[inside];
    if (lobby->count == VISITORS_MAX)
        dismiss(TAILQ_FIRST(&lobby->visitors));

    struct visitor *visitor = NEW(struct visitor);
    *visitor = (struct visitor){
        .gateway = gateway,
        .inside = inside,
        .exposure = exposure_copy(exposure),
        .stream = stream,
        .reader = http_reader_create(HTTP_REQUESTS),
        .deadline = timer_after(HEAD_MS, dismiss, visitor),
    };
    TAILQ_INSERT_TAIL(&lobby->visitors, visitor, link);
    lobby->count++;
    stream_watch(stream, on_visitor_change, visitor);
}

static void on_connection(void *context, int fd)
{
    struct gateway *gateway = context;
    receive(gateway, stream_from_fd(fd), false, &gateway->exposure);
}

void gateway_serve_inside(struct gateway *gateway, struct stream *client)
{
    receive(gateway, client, true, &gateway->exposure);
}

void gateway_serve_relayed(struct gateway *gateway, struct stream *client, const char *handle,
                           const char *https_host)
{
    const struct exposure *own = &gateway->exposure;
    receive(gateway, client, false, &(struct exposure){own->port, https_host, own->frame_ancestors, handle});
}

static int port_of(int listen_fd)
{
    struct sockaddr_in address = {0};
    getsockname(listen_fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return ntohs(address.sin_port);
}

struct gateway *gateway_create(const struct gateway_setup *setup)
{
    const struct config *config = setup->guest->site.settings;
    struct buf ancestors = {0};
    FOR_EACH_STRING(origin, config->embed_origins)
        buf_printf(&ancestors, "%s%s", ancestors.data ? " " : "", *origin);
    struct gateway *gateway = NEW(struct gateway);
    *gateway = (struct gateway){
        .setup = *setup,
        .listener = listener_create(setup->listen_fd, on_connection, gateway),
        .exposure = exposure_copy(&(struct exposure){
            port_of(setup->listen_fd), after_prefix(config->public_url ?: "", "https://"), ancestors.data}),
        .cdp.guest = setup->guest,
        .viewers = {setup->guest, setup->request_control, setup->context},
        .vnc = vnc_listener_create(setup->vnc_fd, setup->secret, setup->secret_size, &gateway->viewers),
        .served.guest = setup->guest,
    };
    FOR_EACH(lobby, gateway->lobbies)
        TAILQ_INIT(&lobby->visitors);
    return gateway;
}

void gateway_set_browser(struct gateway *gateway, const struct gateway_browser *browser)
{
    gateway->served.browser_port = browser ? browser->port : 0;
    cdp_route_set_browser(&gateway->cdp, browser);
}

void gateway_announce_download(void *gateway, const char *method, json_t *params)
{
    cdp_route_announce_download(&((struct gateway *)gateway)->cdp, method, params);
}

int gateway_port(const struct gateway *gateway)
{
    return gateway->exposure.port;
}

int gateway_check_port(const struct gateway *gateway, int port, struct error *err)
{
    return served_route_check_port(&gateway->served, port, err);
}

int gateway_port_url(const struct gateway *gateway, int port, char **url, struct error *err)
{
    if (gateway_check_port(gateway, port, err) < 0)
        return -1;
    *url = served_url(&(struct served){&gateway->exposure, gateway->setup.secret, gateway->setup.secret_size},
                      port);
    return 0;
}

char *gateway_cdp_url(const struct gateway *gateway)
{
    struct token token = token_derive(gateway->setup.secret, gateway->setup.secret_size, "/cdp");
    return xasprintf("ws://127.0.0.1:%d/cdp/%s", gateway->exposure.port, token.text);
}

void gateway_set_display(struct gateway *gateway, const char *socket)
{
    viewers_set_display(&gateway->viewers, socket);
    viewer_route_announce(&gateway->viewers);
}

void gateway_set_control(struct gateway *gateway, const struct control_state *control)
{
    const struct control_state *old = &gateway->viewers.control;
    if (old->human == control->human && old->shared == control->shared && streq(old->viewer, control->viewer))
        return;
    cdp_route_lock(&gateway->cdp, control->human);
    viewers_set_control(&gateway->viewers, control);
    viewer_route_announce(&gateway->viewers);
}

static const char *page_url(const struct gateway *gateway, const char *purpose, struct service_status *owner)
{
    struct token token = token_derive(gateway->setup.secret, gateway->setup.secret_size, purpose);
    const char *host = gateway->exposure.public_host;
    AUTO_FREE char *url = host
                              ? xasprintf("https://%s/view/%s/", host, token.text)
                              : xasprintf("http://127.0.0.1:%d/view/%s/", gateway->exposure.port, token.text);
    return record_copy_text(owner, url);
}

void gateway_describe_display(const struct gateway *gateway, struct service_status *entry)
{
    AUTO_FREE char *vnc_url = xasprintf("vnc://:%s@127.0.0.1:%d", vnc_listener_password(gateway->vnc),
                                        port_of(gateway->setup.vnc_fd));
    entry->viewer_url = page_url(gateway, "view", entry);
    entry->watch_url = page_url(gateway, "watch", entry);
    entry->display_url = record_copy_text(entry, vnc_url);
    struct error err;
    if (viewer_files_check(&err) < 0) {
        AUTO_FREE char *problem = xasprintf("%s; run: %s", err.message, err.hint);
        entry->viewer_error = record_copy_text(entry, problem);
    }
}
