#include "confined/secrets/connection.h"

#include "confined/secrets/filters.h"
#include "confined/secrets/raw_filter.h"
#include "lib/base/text.h"
#include "lib/http/forward.h"

enum {
    MONITOR_MS = 30000
};

/* It is freed once it has ended and the keeper, which takes what is left in the lanes first, has hung up. */
struct connection {
    struct holdings *holdings;
    struct mux *keeper;
    struct channel *channel;
    int upstream_fd;
    bool has_begun, is_open;
    struct secrets_job job;
    struct origin origin;
    struct stream *upstream; /* until the first request */
    struct http_forward *forward;
    struct http_head *request;
    struct channel *refresh;
    struct raw_filter raw;
};

static void collect(struct connection *connection)
{
    if (connection->is_open || connection->keeper || connection->channel)
        return;
    close_fd(&connection->upstream_fd);
    masker_finish(&connection->raw.masker);
    record_clear(&connection->job);
    free(connection);
}

static void finish(void *context)
{
    struct connection *connection = context;
    channel_cancel(TAKE(connection->refresh));
    stream_close(TAKE(connection->upstream));
    connection->is_open = false;
    collect(connection);
}

static void tell_keeper(const struct connection *connection)
{
    if (connection->channel)
        channel_send(connection->channel,
                     RECORD_JSON(secrets_progress, .sends_value = connection->origin.is_sent_a_value));
}

static void send_request(struct connection *connection)
{
    struct http_filter *filters = NULL;
    struct error err;
    bool was_sent_a_value = connection->origin.is_sent_a_value;
    int status = filter_request(&connection->origin, connection->request, &filters, &err);
    http_forward_filter(connection->forward, filters);
    if (connection->origin.is_sent_a_value != was_sent_a_value)
        tell_keeper(connection);
    if (status < 0)
        http_forward_refuse(connection->forward, 403, &err);
    else
        http_forward_send(connection->forward, TAKE(connection->upstream));
}

static void on_refreshed(void *context, json_t *result, const struct error *err)
{
    struct connection *connection = context;
    connection->refresh = NULL;
    if (err)
        http_forward_refuse(connection->forward, 503, err);
    else
        send_request(connection);
}

/* The store is read anew, so that a removed secret is never sent, even if word of that did not reach us. */
static void on_tls_request(void *context, struct http_head *request)
{
    struct connection *connection = context;
    connection->request = request;
    connection->refresh =
        mux_call(connection->holdings->monitor, json_object(), MONITOR_MS, on_refreshed, connection);
}

/* It gets no secret, but the host may have stored one. */
static void on_plain_request(void *context, struct http_head *request)
{
    struct connection *connection = context;
    connection->request = request;
    if (connection->job.proxy_authorization)
        http_add(request, "Proxy-Authorization", connection->job.proxy_authorization);
    if (!streq(request->method, "CONNECT")) {
        send_request(connection);
        return;
    }
    http_forward_refuse(connection->forward, 403,
                        FAILURE(ERR_DENIED, "CONNECT is not allowed for %s, which has a secret",
                                connection->origin.destination.host));
}

/* Browsers connect ahead of need, and must learn when the server tires of that. */
static void on_unused_upstream(void *context)
{
    struct connection *connection = context;
    if (!tls_stream_established(connection->upstream) || !stream_ending(connection->upstream))
        return;
    http_forward_cancel(connection->forward);
    finish(connection);
}

/* A server that fails its handshake shows as a broken upstream, which the first request gets as a 502. */
static void carry(struct connection *connection, struct stream *client, struct stream *upstream)
{
    static const struct http_forward_hooks within_tls = {on_tls_request, .done = finish,
                                                         .one_upstream = true},
                                           plain = {on_plain_request, .done = finish, .one_upstream = true};
    struct tls_context *tls = connection->holdings->tls;
    const char *host = connection->origin.destination.host;
    connection->is_open = true;
    if (connection->job.protocol == PROTOCOL_TLS) {
        connection->origin.is_verified = true;
        connection->upstream = tls_connect(tls, host, upstream);
        stream_watch(connection->upstream, on_unused_upstream, connection);
        connection->forward =
            http_forward_start(tls_accept(tls, host, client), NULL, &within_tls, connection);
    } else if (connection->job.protocol == PROTOCOL_HTTP) {
        connection->upstream = upstream;
        connection->forward = http_forward_start(client, NULL, &plain, connection);
    } else {
        connection->raw.masker.set = connection->origin.masks;
        relay_filter(relay_start(client, upstream, finish, connection), raw_filter_feed, &connection->raw);
    }
}

/* A keeper may own a host with a good certificate, whose bytes must not count as verified. */
static int read_job(struct connection *connection, const json_t *request, struct error *err)
{
    struct origin *origin = &connection->origin;
    if (record_read(&secrets_job_record, request, &connection->job, err) < 0 ||
        destination_parse(connection->job.destination, 0, &origin->destination, err) < 0)
        return -1;
    if (connection->job.protocol != PROTOCOL_TLS)
        return 0;
    if (!connection->holdings->tls)
        return fail(err, ERR_INTERNAL, "the sandbox's CA cannot be used");
    FOR_EACH_ITEM(grant, origin->secrets->grants)
        if (secret_is_for(&grant->secret, &origin->destination))
            return 0;
    return fail(err, ERR_DENIED, "no secret is for %s", destination_format(&origin->destination, 0).text);
}

static void on_channel_done(void *context, json_t *result, const struct error *err)
{
    struct connection *connection = context;
    connection->channel = NULL;
    collect(connection);
}

static void on_job(void *context, struct channel *channel, json_t *request)
{
    struct connection *connection = context;
    struct error err;
    int status = connection->has_begun ? fail(&err, ERR_DENIED, "a socket takes one job")
                                       : read_job(connection, request, &err);
    connection->has_begun = true;
    if (status < 0) {
        channel_fail(channel, &err);
        return;
    }
    connection->channel = channel;
    channel_watch(channel, NULL, on_channel_done, connection);
    tell_keeper(connection);
    carry(connection, channel_lane(channel, LANE_MAIN),
          connection->upstream_fd >= 0 ? stream_from_fd(take_fd(&connection->upstream_fd))
                                       : channel_lane(channel, LANE_STDERR));
}

static void on_keeper_gone(void *context, const struct error *why)
{
    struct connection *connection = context;
    mux_destroy(TAKE(connection->keeper));
    collect(connection);
}

void connection_start(struct holdings *holdings, int keeper_fd, int upstream_fd)
{
    struct connection *connection = NEW(struct connection);
    struct mux_setup setup = {MUX_CALLEE, SECRETS_JOB_MAX, on_job, on_keeper_gone, connection};
    *connection = (struct connection){holdings, mux_create(stream_from_fd(keeper_fd), &setup),
                                      .upstream_fd = upstream_fd,
                                      .origin = {.secrets = &holdings->secrets, .masks = holdings->masks}};
}
