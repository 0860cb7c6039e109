#include "confined/gateway/ports/served_route.h"

#include "confined/gateway/gateway.h"
#include "lib/base/text.h"
#include "lib/http/forward.h"

enum {
    DIAL_MS = 10000,
    CONNECTIONS_MAX = 512,
};

struct connection {
    struct served_route *route;
    struct exposure exposure;
    struct served served; /* at that */
    struct http_forward *forward;
    struct visit visit; /* of the current request */
    struct channel *dial;
    struct stream *upstream; /* while it is being dialled */
};

int served_route_check_port(const struct served_route *route, int port, struct error *err)
{
    if (port == SERVED_IDE || port != route->browser_port)
        return 0;
    fail(err, ERR_DENIED, "port %d is the browser's debugging port", port);
    return error_hint(err, "use the cdp_url that `hutch status` prints");
}

static int admit(const struct served_route *route, const struct served *served,
                 const struct http_head *request, struct visit *visit, struct error *err)
{
    if (served_admit(served, request, visit, err) < 0)
        return -1;
    return served_route_check_port(route, visit->thing, err);
}

/* Only a browser has an address bar to clear. A program gets its answer at once, as it may keep no cookies.
 */
static bool is_link_opened(const struct http_head *request, const struct visit *visit)
{
    const char *mode = http_get(request, "Sec-Fetch-Mode");
    return visit->has_token && streq(request->method, "GET") && !request->upgrade &&
           (mode ? streq(mode, "navigate") : strstr(http_get(request, "Accept") ?: "", "text/html") != NULL);
}

static void trade_token(struct connection *connection, const struct http_head *request)
{
    AUTO_HEAD struct http_head response = {.status = 302};
    AUTO_FREE char *location = served_clean_location(request->target);
    http_add(&response, "Location", location);
    http_add(&response, "Referrer-Policy", "no-referrer");
    served_grant(&connection->served, &connection->visit, &response);
    http_forward_respond(connection->forward, &response);
}

static void on_dialled(void *context, json_t *result, const struct error *why)
{
    struct connection *connection = context;
    connection->dial = NULL;
    if (!why) {
        http_forward_send(connection->forward, TAKE(connection->upstream));
        return;
    }
    struct error err;
    const char *sandbox = connection->route->guest->site.name;
    if (connection->visit.thing == SERVED_IDE) {
        fail(&err, ERR_UNAVAILABLE, "the IDE is not running in sandbox \"%s\"", sandbox);
        error_hint(&err, "hutch ide start --session-id %s", sandbox);
    } else {
        fail(&err, ERR_UNAVAILABLE, "nothing answers on port %d in sandbox \"%s\": %s",
             connection->visit.thing, sandbox, why->message);
        error_hint(&err, "start the server there, on 127.0.0.1, ::1 or all addresses, and reload");
    }
    stream_abort(TAKE(connection->upstream));
    http_forward_refuse(connection->forward, 502, &err);
}

static void dial(struct connection *connection)
{
    int thing = connection->visit.thing;
    json_t *request =
        GUEST_REQUEST(dial, .port = thing, .path = thing == SERVED_IDE ? GATEWAY_IDE_SOCKET : NULL);
    connection->dial = mux_call(connection->route->guest->mux, request, DIAL_MS, on_dialled, connection);
    connection->upstream = channel_lane(connection->dial, LANE_MAIN);
}

static void on_request(void *context, struct http_head *request)
{
    struct connection *connection = context;
    struct visit *visit = &connection->visit;
    int last_thing = visit->thing;
    struct error err;
    if (admit(connection->route, &connection->served, request, visit, &err) < 0) {
        http_forward_refuse(connection->forward, error_http_status(err.code), &err);
        return;
    }
    if (is_link_opened(request, visit)) {
        trade_token(connection, request);
        return;
    }
    /* A reverse proxy pools connections across names, and could send a request for the viewer down this one.
     */
    if (visit->is_public)
        request->keep_alive = false;
    served_rewrite_request(visit, request);
    if (visit->thing == last_thing && http_forward_can_reuse(connection->forward))
        http_forward_send(connection->forward, NULL);
    else
        dial(connection);
}

static void on_response(void *context, const struct http_head *request, struct http_head *response)
{
    const struct connection *connection = context;
    served_rewrite_response(&connection->exposure, &connection->visit, response);
    if (connection->visit.has_token && response->status >= 200)
        served_grant(&connection->served, &connection->visit, response);
}

static void on_done(void *context)
{
    struct connection *connection = context;
    connection->route->connections--;
    channel_cancel(connection->dial);
    stream_abort(connection->upstream);
    exposure_finish(&connection->exposure);
    free(connection);
}

int served_route_serve(struct served_route *route, const struct served *served, struct stream *client,
                       struct http_reader *reader, struct error *err)
{
    static const struct http_forward_hooks hooks = {on_request, on_response, on_done};
    /* Checked here as well, so that strangers never count against the cap. */
    struct visit visit;
    if (admit(route, served, http_reader_head(reader), &visit, err) < 0)
        return -1;
    if (route->connections == CONNECTIONS_MAX)
        return fail(err, ERR_UNAVAILABLE, "%d connections to the IDE and ports are open already",
                    CONNECTIONS_MAX);
    route->connections++;
    struct connection *connection = NEW(struct connection);
    connection->route = route;
    connection->exposure = exposure_copy(served->exposure);
    connection->served = (struct served){&connection->exposure, served->secret, served->secret_size};
    connection->forward = http_forward_start(client, reader, &hooks, connection);
    return 0;
}
