/*
 * Nothing of a client's head reaches the browser but the path after the token, and nothing of the
 * browser's reaches the client but its status: each side gets a head that is written here.
 */
#include "confined/gateway/cdp/cdp_route.h"

#include "confined/gateway/cdp/cdp_traffic.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/http/await.h"
#include "lib/http/respond.h"
#include "lib/http/websocket.h"

enum {
    ANSWER_MS = 30000,
    LEAVE_MS = 30000,
    LISTING_MAX = 4 << 20, /* /json/protocol, the largest, is under 2 MiB */
    /* These two count clients inside and outside apart. */
    CLIENTS_MAX = 128,
    HELD_MAX = 256 << 20,
};

struct client {
    LIST_ENTRY(client) link;
    struct cdp_route *route;
    bool inside;
    struct stream *stream, *browser;
    /* Until the browser has answered. */
    struct http_reader *reader;
    struct timer *deadline; /* and again while it leaves */
    /* For a WebSocket. */
    struct websocket_key expected, answer;
    struct cdp_traffic *traffic;
    /* For a /json page. */
    char *base;
    struct buf listing;
};

static void stop_waiting(struct client *client)
{
    http_reader_destroy(TAKE(client->reader));
    timer_destroy(TAKE(client->deadline));
}

static void drop_client(void *context)
{
    struct client *client = context;
    LIST_REMOVE(client, link);
    stop_waiting(client);
    cdp_traffic_destroy(client->traffic);
    buf_clear(&client->listing);
    stream_abort(client->stream);
    stream_abort(client->browser);
    free(client->base);
    free(client);
}

static void on_leaving(void *context)
{
    struct client *client = context;
    if (client->stream && stream_queued(client->stream) == 0)
        stream_close(TAKE(client->stream));
    if (client->browser && stream_queued(client->browser) == 0)
        stream_close(TAKE(client->browser));
    if (!client->stream && !client->browser)
        drop_client(client);
}

/* It stays listed until its last bytes have gone, or hanging up would be a way around the limits. */
static void close_client(struct client *client)
{
    stop_waiting(client);
    cdp_traffic_destroy(TAKE(client->traffic));
    buf_clear(&client->listing);
    client->deadline = timer_after(LEAVE_MS, drop_client, client);
    if (client->stream)
        stream_watch(client->stream, on_leaving, client);
    if (client->browser)
        stream_watch(client->browser, on_leaving, client);
    on_leaving(client);
}

static void refuse(struct client *client, struct error *why)
{
    error_prefix(why, "cannot reach the browser");
    http_respond_error(client->stream, 503, why);
    close_client(client);
}

static void on_deadline(void *context)
{
    refuse(context, FAILURE(ERR_UNAVAILABLE, "it did not answer within %d s", ANSWER_MS / 1000));
}

/* The bytes of messages on their way to the browser, from all clients on one side. */
static size_t held_on_side(const struct cdp_route *route, bool inside)
{
    size_t held = 0;
    const struct client *client;
    LIST_FOREACH(client, &route->clients, link)
        if (client->inside == inside && client->browser)
            held +=
                stream_queued(client->browser) + (client->traffic ? cdp_traffic_held(client->traffic) : 0);
    return held;
}

/* Returns -1 if the client must go. */
static int move_commands(struct client *client, struct error *err)
{
    const char *data;
    size_t length = stream_peek(client->stream, &data);
    if (length == 0 || stream_room(client->browser) == 0)
        return 0;
    AUTO_BUF struct buf frames = {0};
    int result = cdp_traffic_from_client(client->traffic, data, length, &frames, err);
    stream_write(client->browser, frames.data, frames.length);
    stream_consume(client->stream, length);
    if (cdp_traffic_held(client->traffic) > 0 && held_on_side(client->route, client->inside) > HELD_MAX)
        return fail(err, ERR_TOO_LARGE, "clients are sending more than %d MiB at once", HELD_MAX >> 20);
    return result;
}

static int move_answers(struct client *client, struct error *err)
{
    const char *data;
    size_t length = stream_peek(client->browser, &data);
    if (length == 0 || stream_room(client->stream) == 0)
        return 0;
    stream_write(client->stream, data, length);
    int result = cdp_traffic_from_browser(client->traffic, data, length, err);
    stream_consume(client->browser, length);
    return result;
}

static int move_own_messages(struct client *client, struct error *err)
{
    AUTO_BUF struct buf frames = {0};
    int result = cdp_traffic_own_messages(client->traffic, stream_room(client->stream) > 0, &frames, err);
    stream_write(client->stream, frames.data, frames.length);
    return result;
}

static void on_traffic(void *context)
{
    struct client *client = context;
    struct error err;
    if (move_answers(client, &err) < 0 || move_commands(client, &err) < 0 ||
        move_own_messages(client, &err) < 0) {
        log_line("closed a CDP client: %s", err.message);
        close_client(client);
    } else if (stream_ended(client->stream) || stream_gone(client->stream) || stream_ended(client->browser)) {
        close_client(client);
    }
}

static void on_handshake(void *context)
{
    struct client *client = context;
    struct error err;
    int got = http_await_head(client->reader, client->browser, &err);
    if (got == 0)
        return;
    if (got < 0 || websocket_check_response(http_reader_head(client->reader), &client->expected, &err) < 0) {
        refuse(client, &err);
        return;
    }
    stop_waiting(client);
    websocket_write_response(client->stream, &client->answer);
    stream_watch(client->stream, on_traffic, client);
    stream_watch(client->browser, on_traffic, client);
}

static void send_listing(struct client *client)
{
    int status = http_reader_head(client->reader)->status;
    AUTO_FREE char *json =
        cdp_listing_rewrite(buf_text(&client->listing), client->listing.length, client->base);
    if (json)
        http_respond(client->stream, status, "application/json", json, strlen(json));
    else
        http_respond_text(client->stream, status, buf_text(&client->listing));
    close_client(client);
}

static void on_listing(void *context)
{
    struct client *client = context;
    for (;;) {
        const char *data;
        size_t length = stream_peek(client->browser, &data);
        struct error err;
        struct http_piece piece =
            http_read(client->reader, data, length, stream_ending(client->browser), &err);
        if (piece.event == HTTP_READ_BODY)
            buf_append(&client->listing, piece.body, piece.body_length);
        stream_consume(client->browser, piece.used);
        if (piece.event == HTTP_READ_MORE)
            return;
        if (piece.event == HTTP_READ_END) {
            send_listing(client);
            return;
        }
        if ((piece.event != HTTP_READ_HEAD && piece.event != HTTP_READ_BODY) ||
            client->listing.length > LISTING_MAX) {
            fail(&err, ERR_UNAVAILABLE, "its answer is broken, or over %d MiB", LISTING_MAX >> 20);
            refuse(client, &err);
            return;
        }
    }
}

static struct client *add_client(struct cdp_route *route, const struct admitted *request, loop_fn *on_answer)
{
    struct client *client = NEW(struct client);
    *client = (struct client){
        .route = route,
        .inside = request->inside,
        .stream = request->client,
        .browser = mux_dial(route->guest->mux, GUEST_REQUEST(dial, .port = route->browser.port)),
        .reader = http_reader_create(HTTP_RESPONSES),
        .deadline = timer_after(ANSWER_MS, on_deadline, client),
    };
    LIST_INSERT_HEAD(&route->clients, client, link);
    stream_watch(client->stream, NULL, NULL);
    stream_watch(client->browser, on_answer, client);
    return client;
}

static int serve_websocket(struct cdp_route *route, const struct admitted *request, const char *path,
                           struct error *err)
{
    struct websocket_key answer;
    if (websocket_check_request(request->head, &answer, err) < 0)
        return error_hint(err, "for plain HTTP, add /json/version or /json/list");
    struct client *client = add_client(route, request, on_handshake);
    client->answer = answer;
    client->traffic = cdp_traffic_create(after_prefix(path, "/devtools/page/"), route->browser.activated,
                                         route->browser.context);
    if (route->browser.downloads_blocked)
        cdp_traffic_block_downloads(client->traffic);
    client->expected = websocket_write_request(client->browser, "127.0.0.1", path);
    return 0;
}

static int serve_listing(struct cdp_route *route, const struct admitted *request, struct error *err)
{
    const char *method = request->head->method;
    if (!streq(method, "GET") && !streq(method, "PUT"))
        return fail(err, ERR_INVALID_ARGUMENT, "the /json pages take GET or PUT");
    struct client *client = add_client(route, request, on_listing);
    client->base = xstrdup(request->base);
    AUTO_FREE char *head = xasprintf("%s %s HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", method, request->path);
    stream_write_text(client->browser, head);

    const char *activated = after_prefix(request->path, "/json/activate/");
    if (activated)
        route->browser.activated(route->browser.context, activated);
    return 0;
}

int cdp_route_serve(struct cdp_route *route, const struct admitted *request, struct error *err)
{
    if (route->locked)
        return fail_for_human(err);
    if (route->browser.port == 0) {
        const char *name = route->guest->site.name;
        fail(err, ERR_UNAVAILABLE, "no browser is running in sandbox \"%s\"", name);
        return error_hint(err, "hutch browser start --session-id %s", name);
    }
    size_t count = 0;
    const struct client *client;
    LIST_FOREACH(client, &route->clients, link)
        count += client->inside == request->inside;
    if (count >= CLIENTS_MAX)
        return fail(err, ERR_UNAVAILABLE, "the browser has %d CDP clients, which is the limit", CLIENTS_MAX);

    const char *path = request->path;
    if (strcspn(path, "?") <= strlen("/"))
        return serve_websocket(route, request, route->browser.path, err);
    if (after_prefix(path, "/devtools/page/"))
        return serve_websocket(route, request, path, err);
    if (after_prefix(path, "/json"))
        return serve_listing(route, request, err);
    return fail(err, ERR_NOT_FOUND, "the browser serves only /json and /devtools/page/ID under this URL");
}

void cdp_route_set_browser(struct cdp_route *route, const struct gateway_browser *browser)
{
    for (struct client *client = LIST_FIRST(&route->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        close_client(client);
    }
    route->browser = browser ? *browser : (struct gateway_browser){0};
}

void cdp_route_lock(struct cdp_route *route, bool locked)
{
    route->locked = locked;
    for (struct client *client = LIST_FIRST(&route->clients), *next; client && locked; client = next) {
        next = LIST_NEXT(client, link);
        drop_client(client);
    }
}

void cdp_route_announce_download(struct cdp_route *route, const char *method, json_t *params)
{
    struct client *client;
    LIST_FOREACH(client, &route->clients, link)
        if (client->traffic && cdp_traffic_announce_download(client->traffic, method, params))
            stream_wake(client->stream);
}
