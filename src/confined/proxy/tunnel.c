#include "confined/proxy/tunnel.h"

#include "lib/base/text.h"
#include "lib/io/relay.h"

enum {
    FIRST_BYTES_MS = 2 * 60 * 1000,
    METHOD_MAX = 20,
};

struct tunnel {
    struct trip trip; /* has the streams until the relay or the handover does */
    struct timer *silence;
    enum protocol protocol;
    struct relay *relay;
    struct handover *handover;
};

void tunnel_count(struct tunnel *tunnel)
{
    handover_count(tunnel ? tunnel->handover : NULL);
}

void tunnel_cancel(struct tunnel *tunnel)
{
    if (!tunnel)
        return;
    timer_destroy(tunnel->silence);
    relay_cancel(tunnel->relay);
    handover_cancel(tunnel->handover);
    stream_abort(tunnel->trip.client);
    stream_abort(tunnel->trip.upstream);
    free(tunnel);
}

static void finish(void *context)
{
    struct trip trip = ((struct tunnel *)context)->trip;
    free(context);
    trip.done(trip.context);
}

static bool has_secret(const struct tunnel *tunnel)
{
    const struct trip *trip = &tunnel->trip;
    return (tunnel->protocol == PROTOCOL_HTTP ? grants_cover_host : grants_cover)(trip->grants,
                                                                                  &trip->destination);
}

static void carry(void *context)
{
    struct tunnel *tunnel = context;
    struct trip trip = tunnel->trip;
    trip.done = finish;
    trip.context = tunnel;
    tunnel->trip.client = tunnel->trip.upstream = NULL;
    timer_destroy(TAKE(tunnel->silence));
    if (has_secret(tunnel))
        tunnel->handover = handover_start(&trip, tunnel->protocol, NULL);
    else
        tunnel->relay = relay_start(trip.client, trip.upstream, finish, tunnel);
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
        return PROTOCOL_TLS;
    size_t method = strspn(data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (matched == length || (method <= METHOD_MAX && (method == length || streq(data + method, " "))))
        return PROTOCOL_UNDECIDED;
    /* A path, an asterisk or the "h" of a URL. */
    return method > 0 && data[method] == ' ' && data[method + 1] && strchr("/*h", data[method + 1])
               ? PROTOCOL_HTTP
               : PROTOCOL_OTHER;
}

static void on_first_bytes(void *context)
{
    struct tunnel *tunnel = context;
    const struct trip *trip = &tunnel->trip;
    const char *data;
    size_t length = stream_peek(trip->client, &data);
    tunnel->protocol = recognise(data, length);
    if (tunnel->protocol == PROTOCOL_UNDECIDED) {
        /* Letters alone may be all that another protocol sends, so wait on them only where it matters. */
        if ((*data < ' ' || grants_cover_host(trip->grants, &trip->destination)) &&
            !stream_ending(trip->client) && !stream_gone(trip->client) && stream_quiet(trip->upstream))
            return;
        tunnel->protocol = PROTOCOL_OTHER;
    }
    carry(tunnel);
}

struct tunnel *tunnel_start(const struct trip *trip)
{
    struct tunnel *tunnel = NEW(struct tunnel);
    *tunnel = (struct tunnel){*trip, timer_new(carry, tunnel)};
    timer_start(tunnel->silence, FIRST_BYTES_MS);
    stream_watch(trip->client, on_first_bytes, tunnel);
    stream_watch(trip->upstream, on_first_bytes, tunnel);
    return tunnel;
}

bool tunnel_is_outdated(const struct tunnel *tunnel)
{
    return tunnel->relay && tunnel->protocol != PROTOCOL_OTHER && has_secret(tunnel);
}
