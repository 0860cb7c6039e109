#include "confined/proxy/tunnel.h"

#include "confined/secrets/raw_filter.h"
#include "confined/secrets/reply_filter.h"
#include "confined/secrets/substitute.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/http/forward.h"
#include "lib/io/relay.h"
#include "lib/tls/tls.h"

enum {
    FIRST_BYTES_MS = 2 * 60 * 1000,
    METHOD_MAX = 20,
};

/* What a client's first bytes are. */
enum protocol {
    UNDECIDED,
    TLS,
    HTTP,
    OTHER,
};

struct tunnel {
    struct grants *grants;
    struct destination destination;
    struct stream *client, *upstream; /* until the relay or the forwarder has them */
    struct timer *silence;
    struct relay *relay;
    struct http_forward *forward;
    enum protocol protocol;
    struct raw_filter raw;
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
    raw_filter_finish(&tunnel->raw);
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

static void start_relay(void *context)
{
    struct tunnel *tunnel = context;
    timer_destroy(TAKE(tunnel->silence));
    tunnel->relay = relay_start(TAKE(tunnel->client), TAKE(tunnel->upstream), on_relay_done, tunnel);
    if (!grants_cover(tunnel->grants, &tunnel->destination))
        return;
    tunnel->raw.masker.set = grants_masks(tunnel->grants);
    relay_filter(tunnel->relay, raw_filter_feed, &tunnel->raw);
}

static void send_filtered(struct tunnel *tunnel, struct http_head *request)
{
    http_forward_filter(tunnel->forward, reply_filter_create(grants_masks(tunnel->grants), request));
    http_forward_send(tunnel->forward, TAKE(tunnel->upstream));
}

/* It gets no secret, but the host may have stored one. */
static void on_plain_request(void *context, struct http_head *request)
{
    struct tunnel *tunnel = context;
    struct error err;
    if (!streq(request->method, "CONNECT")) {
        send_filtered(tunnel, request);
        return;
    }
    fail(&err, ERR_DENIED, "CONNECT is not allowed for %s, which has a secret", tunnel->destination.host);
    http_forward_refuse(tunnel->forward, 403, &err);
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
    send_filtered(tunnel, request);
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

static void forward_plain(struct tunnel *tunnel)
{
    static const struct http_forward_hooks hooks = {
        .request = on_plain_request, .done = on_forward_done, .one_upstream = true};
    timer_destroy(TAKE(tunnel->silence));
    stream_watch(tunnel->upstream, NULL, NULL);
    tunnel->forward = http_forward_start(TAKE(tunnel->client), NULL, &hooks, tunnel);
}

/* `data` ends in a NUL. */
static enum protocol recognise(const char *data, size_t length)
{
    /* A handshake record of version 3.x and any length, whose first message is a ClientHello. */
    static const int hello[] = {22, 3, -1, -1, -1, 1};
    size_t matched = 0;
    while (matched < length && matched < COUNT(hello) &&
           (hello[matched] < 0 || hello[matched] == data[matched]))
        matched++;
    if (matched == COUNT(hello))
        return TLS;
    size_t method = strspn(data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (matched == length || (method <= METHOD_MAX && (method == length || streq(data + method, " "))))
        return UNDECIDED;
    /* A path, an asterisk or the "h" of a URL. */
    return method > 0 && data[method] == ' ' && data[method + 1] && strchr("/*h", data[method + 1]) ? HTTP
                                                                                                    : OTHER;
}

static void on_first_bytes(void *context)
{
    struct tunnel *tunnel = context;
    const char *data;
    size_t length = stream_peek(tunnel->client, &data);
    bool has_secret = grants_cover_host(tunnel->grants, &tunnel->destination);
    tunnel->protocol = recognise(data, length);
    if (tunnel->protocol == UNDECIDED) {
        /* Letters alone may be all that another protocol sends, so wait on them only where it matters. */
        if ((has_secret || *data < ' ') && !stream_ending(tunnel->client) && !stream_gone(tunnel->client) &&
            stream_quiet(tunnel->upstream))
            return;
        tunnel->protocol = OTHER;
    }

    struct error err;
    if (tunnel->protocol == HTTP && has_secret) {
        forward_plain(tunnel);
    } else if (tunnel->protocol != TLS || !grants_cover(tunnel->grants, &tunnel->destination)) {
        start_relay(tunnel);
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
    tunnel->silence = timer_new(start_relay, tunnel);
    timer_start(tunnel->silence, FIRST_BYTES_MS);
    stream_watch(client, on_first_bytes, tunnel);
    stream_watch(upstream, on_first_bytes, tunnel);
    return tunnel;
}

/* It relays what may be TLS or HTTP to a host that has got a secret since. A new connection is filtered. */
static bool tunnel_is_outdated(const struct tunnel *tunnel)
{
    if (!tunnel->relay || tunnel->raw.masker.set || tunnel->protocol == OTHER)
        return false;
    return (tunnel->protocol == HTTP ? grants_cover_host : grants_cover)(tunnel->grants,
                                                                         &tunnel->destination);
}

static struct http_filter *filter_plain(void *grants, const struct destination *destination,
                                        struct http_head *request)
{
    return grants_cover_host(grants, destination) ? reply_filter_create(grants_masks(grants), request) : NULL;
}

const struct carrier secret_carrier = {tunnel_start, tunnel_cancel, tunnel_is_outdated, filter_plain};
