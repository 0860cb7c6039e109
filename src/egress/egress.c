/* The connections that leave a sandbox: through the HTTP proxy, or straight to a port of the host. */
#include "egress/egress.h"

#include "base/text.h"
#include "egress/dial.h"
#include "http/forward.h"
#include "io/relay.h"

#include <sys/queue.h>

enum {
    CONNECTIONS_MAX = 2000
};

struct connection {
    LIST_ENTRY(connection) link;
    struct egress *egress;
    struct destination destination; /* of the latest dial */
    struct dial *dial;
    struct http_forward *forward; /* for the proxy */
    struct stream *client;        /* for a host port, until the relay has it */
    struct relay *relay;
};

struct egress {
    struct policy *policy;
    struct resolver *resolver;
    LIST_HEAD(, connection) connections;
    size_t connection_count;
};

static struct connection *connection_create(struct egress *egress)
{
    if (egress->connection_count == CONNECTIONS_MAX)
        return NULL;
    struct connection *connection = NEW(struct connection);
    connection->egress = egress;
    LIST_INSERT_HEAD(&egress->connections, connection, link);
    egress->connection_count++;
    return connection;
}

static void connection_destroy(struct connection *connection)
{
    dial_cancel(connection->dial);
    http_forward_cancel(connection->forward);
    stream_abort(connection->client);
    relay_cancel(connection->relay);
    LIST_REMOVE(connection, link);
    connection->egress->connection_count--;
    free(connection);
}

static void connection_dial(struct connection *connection, const struct destination *destination,
                            dial_fn *done)
{
    struct egress *egress = connection->egress;
    connection->destination = *destination;
    connection->dial =
        dial_start(egress->policy, egress->resolver, destination, !connection->forward, done, connection);
}

static int status_for(const struct error *err)
{
    switch (err->code) {
    case ERR_DENIED:
        return 403;
    case ERR_TOO_LARGE:
        return 503;
    case ERR_TIMEOUT:
        return 504;
    default:
        return 502;
    }
}

static void on_proxy_dialled(void *context, struct stream *upstream, const struct error *err)
{
    struct connection *connection = context;
    connection->dial = NULL;
    if (err)
        http_forward_refuse(connection->forward, status_for(err), err);
    else
        http_forward_send(connection->forward, upstream);
}

/* Turns a request to a proxy into one to the server. The URL decides, whatever Host says (RFC 9112 3.2.2). */
static int route(struct http_head *request, struct destination *destination, struct error *err)
{
    if (streq(request->method, "CONNECT"))
        return destination_parse(request->target, 0, destination, err);
    const char *rest;
    if (destination_parse_url(request->target, destination, &rest, err) < 0)
        return -1;
    const char *start = !*rest && streq(request->method, "OPTIONS") ? "*" : *rest == '/' ? "" : "/";
    AUTO_FREE char *target = xasprintf("%s%s", start, rest);
    http_set_target(request, target);
    http_set(request, "Host", destination_format(destination, 80).text);
    return 0;
}

static void on_request(void *context, struct http_head *request)
{
    struct connection *connection = context;
    const struct destination *last = &connection->destination;
    struct destination destination;
    struct error err;
    if (route(request, &destination, &err) < 0)
        http_forward_refuse(connection->forward, 400, &err);
    else if (http_forward_can_reuse(connection->forward) && streq(destination.host, last->host) &&
             destination.port == last->port)
        http_forward_send(connection->forward, NULL);
    else
        connection_dial(connection, &destination, on_proxy_dialled);
}

static void on_forward_done(void *context)
{
    struct connection *connection = context;
    connection->forward = NULL;
    connection_destroy(connection);
}

void egress_serve_proxy(struct egress *egress, struct stream *client)
{
    static const struct http_forward_hooks hooks = {.request = on_request, .done = on_forward_done};
    struct connection *connection = connection_create(egress);
    if (connection) {
        connection->forward = http_forward_start(client, NULL, &hooks, connection);
        return;
    }
    struct error err;
    fail(&err, ERR_UNAVAILABLE, "this sandbox has %d connections open already", CONNECTIONS_MAX);
    error_hint(&err, "close some, and try again");
    http_respond_error(client, 503, &err);
    stream_close(client);
}

static void on_relay_done(void *context, uint64_t sent, uint64_t received)
{
    struct connection *connection = context;
    connection->relay = NULL;
    connection_destroy(connection);
}

static void on_host_port_dialled(void *context, struct stream *upstream, const struct error *err)
{
    struct connection *connection = context;
    connection->dial = NULL;
    if (err)
        connection_destroy(connection);
    else
        connection->relay = relay_start(TAKE(connection->client), upstream, on_relay_done, connection);
}

void egress_serve_host_port(struct egress *egress, struct stream *client, int port)
{
    struct destination destination;
    struct error err;
    struct connection *connection =
        destination_parse("127.0.0.1", port, &destination, &err) == 0 ? connection_create(egress) : NULL;
    if (!connection) {
        stream_abort(client);
        return;
    }
    connection->client = client;
    connection_dial(connection, &destination, on_host_port_dialled);
}

struct egress *egress_create(const json_t *network, struct error *err)
{
    struct policy *policy = policy_create(network, err);
    if (!policy)
        return NULL;
    struct egress *egress = NEW(struct egress);
    *egress = (struct egress){.policy = policy, .resolver = resolver_create()};
    return egress;
}

void egress_destroy(struct egress *egress)
{
    if (!egress)
        return;
    for (struct connection *connection = LIST_FIRST(&egress->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        connection_destroy(connection);
    }
    resolver_destroy(egress->resolver);
    policy_destroy(egress->policy);
    free(egress);
}
