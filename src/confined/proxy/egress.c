/* The connections that leave a sandbox, by whichever path, from their request to their line in the log. */
#include "confined/proxy/egress.h"

#include "confined/proxy/dial.h"
#include "confined/proxy/journal.h"
#include "confined/proxy/tunnel.h"
#include "lib/base/text.h"
#include "lib/http/forward.h"

#include <strings.h>
#include <sys/queue.h>
#include <time.h>

enum {
    CONNECTIONS_MAX = 2000
};

enum path {
    PATH_HTTP,
    PATH_CONNECT,
    PATH_DIRECT,
    PATH_HOST_PORT
};
static const char *const path_names[] = {"http", "connect", "direct", "host-port"};

/* A client of the proxy may make several trips, one after the other. */
struct connection {
    LIST_ENTRY(connection) link;
    struct egress *egress;
    struct dial *dial;
    struct http_forward *forward; /* for the proxy, unless it has opened a tunnel */
    struct http_head *request;    /* the forwarder's, during a dial */
    struct stream *client;        /* for other paths, during the dial */
    struct tunnel *tunnel;
    struct handover *masking; /* lies between the forwarder and a secret's host */

    /* The current trip. */
    enum path path;
    struct policy_question question;
    struct net_log_entry entry; /* has a verdict from when the trip is judged until it is logged */
    struct stream_tally tally;
    char *proxy_authorization; /* set, if only to "", while requests go to the host's own proxy */
};

struct egress {
    char *sandbox;
    struct policy *policy;
    struct resolver *resolver;
    struct journal journal;
    struct grants grants;
    LIST_HEAD(, connection) connections;
    size_t connection_count;
};

static const struct net_log_entry *current_entry(struct connection *connection)
{
    tunnel_count(connection->tunnel);
    connection->entry.sent = (int64_t)connection->tally.written;
    connection->entry.received = (int64_t)connection->tally.consumed;
    return &connection->entry;
}

static void end_trip(struct connection *connection)
{
    handover_cancel(TAKE(connection->masking));
    if (connection->entry.verdict)
        journal_append(&connection->egress->journal, current_entry(connection));
    record_clear(&connection->entry);
    connection->entry = (struct net_log_entry){0};
    connection->tally = (struct stream_tally){0};
    free(TAKE(connection->proxy_authorization));
}

/* No path, query or header is ever logged: only the canonical host, and words of our own. */
static void begin_trip(struct connection *connection, const struct decision *decision,
                       const struct error *err)
{
    const struct destination *destination = &connection->question.destination;
    struct timespec now;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof(stamp), "%FT%T", gmtime(&now.tv_sec));
    AUTO_FREE char *time = xasprintf("%s.%06ldZ", stamp, now.tv_nsec / 1000);
    struct net_log_entry *entry = &connection->entry;
    entry->time = record_copy_text(entry, time);
    entry->verdict = decision->verdict == VERDICT_DENY ? "denied" : "allowed";
    entry->host = destination->host;
    entry->port = destination->port;
    entry->via = path_names[connection->path];
    entry->rule = record_copy_text(entry, decision->rule);
    if (decision->verdict == VERDICT_ALLOW)
        entry->address = record_copy_text(entry, address_format(&decision->address).text);
    entry->command = *decision->command ? record_copy_text(entry, decision->command) : NULL;
    entry->error = err ? err->message : NULL;
    if (err)
        end_trip(connection);
}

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
    /* A lookup may have left the host, so even a trip that was given up is logged. */
    if (connection->dial) {
        struct decision decision;
        policy_decide(connection->egress->policy, &connection->question, &decision);
        begin_trip(connection, &decision, FAILURE(ERR_UNAVAILABLE, "it was given up before it was made"));
    }
    dial_cancel(connection->dial);
    http_forward_cancel(connection->forward);
    stream_abort(connection->client);
    tunnel_cancel(TAKE(connection->tunnel));
    end_trip(connection);
    LIST_REMOVE(connection, link);
    connection->egress->connection_count--;
    free(connection);
}

static void on_tunnel_done(void *context)
{
    struct connection *connection = context;
    connection->tunnel = NULL;
    connection_destroy(connection);
}

static void on_masking_done(void *context)
{
    struct connection *connection = context;
    connection->masking = NULL;
    if (!connection->forward)
        connection_destroy(connection);
}

static struct trip trip_of(struct connection *connection, struct stream *client, struct stream *upstream,
                           loop_fn *done)
{
    return (struct trip){&connection->egress->grants,
                         connection->question.destination,
                         client,
                         upstream,
                         &connection->tally,
                         done,
                         connection};
}

static bool needs_masking(const struct connection *connection)
{
    return !connection->masking &&
           grants_cover_host(&connection->egress->grants, &connection->question.destination);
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

/* TRACE would echo the proxy's password. A lenient proxy takes a method in any letter case. */
static bool is_for_the_proxy(const char *method)
{
    return strcasecmp(method, "TRACE") == 0 || strcasecmp(method, "CONNECT") == 0;
}

/* `upstream` is NULL to use the last one again. */
static void send_request(struct connection *connection, struct stream *upstream)
{
    struct http_head *request = connection->request;
    const char *authorization = connection->proxy_authorization;
    if (authorization && is_for_the_proxy(request->method)) {
        stream_abort(upstream);
        http_forward_refuse(
            connection->forward, 403,
            FAILURE(ERR_DENIED, "%s does not go through the host's own proxy", request->method));
        return;
    }
    if (authorization) {
        AUTO_FREE char *url = xasprintf("http://%s%s", http_get(request, "Host"),
                                        streq(request->target, "*") ? "" : request->target);
        http_set_target(request, url);
    }
    authorization = authorization && *authorization ? authorization : NULL;
    if (authorization)
        http_add(request, "Proxy-Authorization", authorization);
    if (upstream && needs_masking(connection)) {
        struct trip trip = trip_of(connection, NULL, upstream, on_masking_done);
        stream_pair(&upstream, &trip.client);
        connection->masking = handover_start(&trip, PROTOCOL_HTTP, authorization);
    }
    http_forward_send(connection->forward, upstream);
}

static void on_dialled(void *context, struct stream *upstream, const struct dial_outcome *outcome,
                       const struct error *err)
{
    struct connection *connection = context;
    connection->dial = NULL;
    connection->question = outcome->question;
    begin_trip(connection, &outcome->decision, err);
    if (err && connection->forward) {
        http_forward_refuse(connection->forward, status_for(err), err);
        return;
    }
    if (err) {
        connection_destroy(connection);
        return;
    }
    stream_count(upstream, &connection->tally);
    if (connection->path == PATH_HTTP) {
        connection->proxy_authorization =
            outcome->http_proxy ? xstrdup(outcome->http_proxy->authorization) : NULL;
        send_request(connection, upstream);
    } else {
        struct stream *client = connection->forward ? http_forward_open_tunnel(TAKE(connection->forward))
                                                    : TAKE(connection->client);
        struct trip trip = trip_of(connection, client, upstream, on_tunnel_done);
        connection->tunnel = tunnel_start(&trip);
    }
}

static void connection_dial(struct connection *connection, const struct destination *destination,
                            enum path path)
{
    struct egress *egress = connection->egress;
    end_trip(connection);
    connection->path = path;
    connection->question = (struct policy_question){*destination, path == PATH_HOST_PORT};
    struct dial_setup setup = {&egress->policy, egress->resolver, *destination, path == PATH_HOST_PORT,
                               path == PATH_HTTP};
    connection->dial = dial_start(&setup, on_dialled, connection);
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
    const struct destination *last = &connection->question.destination;
    struct destination destination;
    struct error err;
    connection->request = request;
    if (route(request, &destination, &err) < 0)
        http_forward_refuse(connection->forward, 400, &err);
    else if (http_forward_can_reuse(connection->forward) && streq(destination.host, last->host) &&
             destination.port == last->port && !needs_masking(connection))
        send_request(connection, NULL);
    else
        connection_dial(connection, &destination,
                        streq(request->method, "CONNECT") ? PATH_CONNECT : PATH_HTTP);
}

static void on_forward_done(void *context)
{
    struct connection *connection = context;
    connection->forward = NULL;
    if (!connection->masking) /* which may still have bytes for the server */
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

static void serve_raw(struct egress *egress, struct stream *client, const char *host, int port,
                      enum path path)
{
    AUTO_FREE char *authority = xasprintf(strchr(host, ':') ? "[%s]:%d" : "%s:%d", host, port);
    struct destination destination;
    struct connection *connection =
        destination_parse(authority, 0, &destination, IGNORE_ERROR) == 0 ? connection_create(egress) : NULL;
    if (!connection) {
        stream_abort(client);
        return;
    }
    connection->client = client;
    connection_dial(connection, &destination, path);
}

void egress_serve_host_port(struct egress *egress, struct stream *client, int port)
{
    serve_raw(egress, client, "127.0.0.1", port, PATH_HOST_PORT);
}

void egress_serve_direct(struct egress *egress, struct stream *client, const char *host, int port)
{
    serve_raw(egress, client, host, port, PATH_DIRECT);
}

int egress_set_rules(struct egress *egress, const struct network_config *network, struct error *err)
{
    struct policy *policy = policy_create(egress->sandbox, network, err);
    if (!policy)
        return -1;
    policy_destroy(egress->policy);
    egress->policy = policy;
    for (struct connection *connection = LIST_FIRST(&egress->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        struct decision decision;
        if (connection->dial) {
            dial_reconsider(connection->dial);
        } else if (connection->entry.verdict &&
                   policy_decide(policy, &connection->question, &decision) == VERDICT_DENY) {
            AUTO_FREE char *why = xasprintf("it was cut by %s", decision.rule);
            connection->entry.error = why;
            connection_destroy(connection);
        }
    }
    return 0;
}

struct grants *egress_grants(struct egress *egress)
{
    return &egress->grants;
}

void egress_cut_outdated(struct egress *egress)
{
    for (struct connection *connection = LIST_FIRST(&egress->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (connection->tunnel && tunnel_is_outdated(connection->tunnel)) {
            connection->entry.error = "it was cut as its host got a secret";
            connection_destroy(connection);
        }
    }
}

json_t *egress_list_open(const struct egress *egress)
{
    json_t *list = json_array();
    struct connection *connection;
    LIST_FOREACH(connection, &egress->connections, link)
        if (connection->entry.verdict)
            json_array_insert_new(list, 0, record_write(&net_log_entry_record, current_entry(connection)));
    return list;
}

void egress_close_all(struct egress *egress)
{
    for (struct connection *connection = LIST_FIRST(&egress->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        connection_destroy(connection);
    }
    journal_mark_gap(&egress->journal);
}

struct egress *egress_open(const char *sandbox, int journal_fd, const struct network_config *network,
                           struct error *err)
{
    struct policy *policy = policy_create(sandbox, network, err);
    if (!policy)
        return NULL;
    struct egress *egress = NEW(struct egress);
    *egress = (struct egress){xstrdup(sandbox), policy, resolver_create(), {.fd = journal_fd, .size = -1}};
    return egress;
}
