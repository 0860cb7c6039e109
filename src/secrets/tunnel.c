#include "secrets/tunnel.h"

#include "base/log.h"
#include "http/forward.h"
#include "io/relay.h"
#include "secrets/substitute.h"
#include "tls/tls.h"

enum {
    FIRST_BYTES_MS = 2 * 60 * 1000
};

struct tunnel {
    struct grants *grants;
    struct destination destination;
    struct stream *client, *upstream; /* until the relay or the forwarder has them */
    struct timer *silence;
    struct relay *relay;
    struct http_forward *forward;
    bool is_tls;
    loop_fn *done;
    void *context;
};

static void tunnel_cancel(struct tunnel *tunnel)
{
    timer_destroy(tunnel->silence);
    relay_cancel(tunnel->relay);
    http_forward_cancel(tunnel->forward);
    stream_abort(tunnel->client);
    stream_abort(tunnel->upstream);
    free(tunnel);
}

static void finish(struct tunnel *tunnel)
{
    loop_fn *done = tunnel->done;
    void *context = tunnel->context;
    stream_close(TAKE(tunnel->upstream));
    tunnel_cancel(tunnel);
    done(context);
}

static void on_relay_done(void *context, uint64_t sent, uint64_t received)
{
    struct tunnel *tunnel = context;
    tunnel->relay = NULL;
    finish(tunnel);
}

static void relay_untouched(void *context)
{
    struct tunnel *tunnel = context;
    timer_destroy(TAKE(tunnel->silence));
    tunnel->relay = relay_start(TAKE(tunnel->client), TAKE(tunnel->upstream), on_relay_done, tunnel);
}

static void on_request(void *context, struct http_head *request)
{
    struct tunnel *tunnel = context;
    struct error err;
    if (confine_request(request, &tunnel->destination, &err) < 0) {
        http_forward_refuse(tunnel->forward, 403, &err);
        return;
    }
    /* Read anew, so that a removed secret is never sent, even if word of that did not reach us. */
    if (grants_load(tunnel->grants, &err) < 0)
        log_line("%s", err.message);
    grants_apply(tunnel->grants, &tunnel->destination, request);
    http_forward_send(tunnel->forward, TAKE(tunnel->upstream));
}

static void on_forward_done(void *context)
{
    struct tunnel *tunnel = context;
    tunnel->forward = NULL;
    finish(tunnel);
}

/* Browsers connect ahead of need, and must learn when the server tires of that. */
static void on_unused_upstream(void *context)
{
    struct tunnel *tunnel = context;
    if (tls_stream_established(tunnel->upstream) && stream_ending(tunnel->upstream))
        finish(tunnel);
}

/* A server that fails its handshake shows as a broken upstream, which the first request gets as a 502. */
static int intercept(struct tunnel *tunnel, struct error *err)
{
    static const struct http_forward_hooks hooks = {
        .request = on_request, .done = on_forward_done, .one_upstream = true};
    const struct tls_module *module = tls_module(err);
    struct tls_context *tls = module ? grants_tls_context(tunnel->grants, err) : NULL;
    if (!tls)
        return -1;
    struct tls_problem problem;
    const char *host = tunnel->destination.host;
    struct tls_session *inner = module->accept(tls, host, &problem);
    struct tls_session *outer = inner ? module->connect(tls, host, &problem) : NULL;
    if (!outer) {
        module->destroy(inner);
        return fail(err, ERR_INTERNAL, "cannot set up TLS for %s: %s", host, problem.text);
    }
    timer_destroy(TAKE(tunnel->silence));
    tunnel->upstream = tls_stream_create(module, outer, tunnel->upstream);
    stream_watch(tunnel->upstream, on_unused_upstream, tunnel);
    tunnel->forward =
        http_forward_start(tls_stream_create(module, inner, TAKE(tunnel->client)), NULL, &hooks, tunnel);
    return 0;
}

static void on_first_bytes(void *context)
{
    /* A handshake record of version 3.x and any length, whose first message is a ClientHello. */
    static const int hello[] = {22, 3, -1, -1, -1, 1};
    struct tunnel *tunnel = context;
    const char *data;
    size_t length = stream_peek(tunnel->client, &data), matched = 0;
    while (matched < length && matched < COUNT(hello) &&
           (hello[matched] < 0 || hello[matched] == data[matched]))
        matched++;
    tunnel->is_tls = matched == COUNT(hello);
    if (!tunnel->is_tls && matched == length && !stream_ending(tunnel->client) &&
        !stream_gone(tunnel->client) && stream_quiet(tunnel->upstream))
        return;

    struct error err;
    if (!tunnel->is_tls || !grants_cover(tunnel->grants, &tunnel->destination)) {
        relay_untouched(tunnel);
    } else if (intercept(tunnel, &err) < 0) {
        log_line("%s", err.message);
        finish(tunnel);
    }
}

static struct tunnel *tunnel_start(void *grants, const struct destination *destination, struct stream *client,
                                   struct stream *upstream, loop_fn *done, void *context)
{
    struct tunnel *tunnel = NEW(struct tunnel);
    *tunnel = (struct tunnel){grants, *destination, client, upstream, .done = done, .context = context};
    tunnel->silence = timer_new(relay_untouched, tunnel);
    timer_start(tunnel->silence, FIRST_BYTES_MS);
    stream_watch(client, on_first_bytes, tunnel);
    stream_watch(upstream, on_first_bytes, tunnel);
    return tunnel;
}

/* It relays TLS to a host that has got a secret since, which only a new connection can carry. */
static bool tunnel_is_outdated(const struct tunnel *tunnel)
{
    return tunnel->relay && tunnel->is_tls && grants_cover(tunnel->grants, &tunnel->destination);
}

const struct carrier secret_carrier = {tunnel_start, tunnel_cancel, tunnel_is_outdated};
