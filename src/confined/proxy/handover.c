/*
 * Each connection has a socket and a mux of its own, whose lanes carry breaks as well as bytes. For TLS,
 * which is the bulk, the proxy gets the upstream's socket itself. We keep a copy, to count its bytes and to
 * cut it.
 */
#include "confined/proxy/handover.h"

#include "confined/proxy/connect.h"
#include "lib/base/log.h"
#include "lib/io/descriptor.h"
#include "lib/io/mux.h"
#include "lib/io/relay.h"

#include <errno.h>
#include <linux/tcp.h>
#include <string.h>

enum {
    RETRY_MS = 20,
    TAKEN_MS = 30000,
};

struct handover {
    struct trip trip;
    int proxy_end;   /* of the socket, until it is sent */
    int upstream_fd; /* or -1, if the upstream is relayed */
    struct stream_tally counted;
    struct mux *mux;
    struct channel *channel;
    struct relay *client, *upstream;
    struct timer *timer;
    int64_t deadline;
};

/* The kernel counts the end of the server's bytes as one more. */
static struct stream_tally read_counts(int fd, struct stream_tally otherwise)
{
    struct tcp_info info = {0};
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) < 0)
        return otherwise;
    return (struct stream_tally){info.tcpi_bytes_sent - info.tcpi_bytes_retrans, info.tcpi_bytes_received};
}

void handover_count(struct handover *handover)
{
    if (!handover || handover->upstream_fd < 0)
        return;
    struct stream_tally now = read_counts(handover->upstream_fd, handover->counted);
    handover->trip.tally->written += now.written - handover->counted.written;
    handover->trip.tally->consumed += now.consumed - handover->counted.consumed;
    handover->counted = now;
}

static void destroy(struct handover *handover, bool cuts)
{
    handover_count(handover);
    if (cuts && handover->upstream_fd >= 0) /* this resets it, whoever else has the socket */
        (void)connect(handover->upstream_fd, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr));
    relay_cancel(handover->client);
    relay_cancel(handover->upstream);
    channel_cancel(handover->channel);
    mux_destroy(handover->mux);
    timer_destroy(handover->timer);
    close_fd(&handover->proxy_end);
    close_fd(&handover->upstream_fd);
    free(handover);
}

void handover_cancel(struct handover *handover)
{
    if (handover)
        destroy(handover, true);
}

static void finish(struct handover *handover, const char *failure)
{
    struct trip trip = handover->trip;
    if (failure)
        log_line("the secrets proxy did not take a connection to %s: %s", trip.destination.host, failure);
    destroy(handover, failure);
    trip.done(trip.context);
}

static void on_client_done(void *context)
{
    struct handover *handover = context;
    handover->client = NULL;
    if (!handover->upstream)
        finish(handover, NULL);
}

static void on_upstream_done(void *context)
{
    struct handover *handover = context;
    handover->upstream = NULL;
    if (!handover->client)
        finish(handover, NULL);
}

static void on_progress(void *context, json_t *message)
{
    struct handover *handover = context;
    RECORD_FROM(secrets_progress, progress, message);
    timer_stop(handover->timer);
    if (progress.sends_value)
        grants_note_sent(handover->trip.grants, &handover->trip.destination);
}

/* The proxy answers only to refuse. If it has died, the lanes break by themselves, after what they hold. */
static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct handover *handover = context;
    handover->channel = NULL;
    if (mux_is_open(handover->mux))
        finish(handover, err ? err->message : "it gave no reason");
}

/* The socket to the proxy is full after a few hundred connections that wait for it to start. */
static void send_socket(void *context)
{
    struct handover *handover = context;
    int number = handover->upstream_fd >= 0 ? SECRETS_WITH_UPSTREAM : 0;
    if (loop_now() >= handover->deadline) {
        finish(handover, "it did not answer in time");
    } else if (handover->proxy_end < 0 ||
               descriptor_send(handover->trip.grants->proxy_fd, handover->proxy_end, number) == 0) {
        close_fd(&handover->proxy_end);
        timer_start(handover->timer, handover->deadline - loop_now());
    } else if (errno == EAGAIN) {
        timer_start(handover->timer, RETRY_MS);
    } else {
        finish(handover, strerror(errno));
    }
}

/* Without a mux, the channel fails and its lanes break. */
static void open_socket(struct handover *handover, bool passes_upstream)
{
    static const struct mux_setup setup = {MUX_CALLER, SECRETS_JOB_MAX};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    AUTO_FD int ours = ends[0];
    AUTO_FD int theirs = ends[1];
    if (descriptor_is_reserved(theirs))
        return;
    if (passes_upstream) {
        handover->upstream_fd = stream_take_fd(TAKE(handover->trip.upstream));
        handover->counted = read_counts(handover->upstream_fd, handover->counted);
        if (descriptor_send(ours, handover->upstream_fd, 0) < 0)
            return;
    }
    handover->mux = mux_create(stream_from_fd(take_fd(&ours)), &setup);
    handover->proxy_end = take_fd(&theirs);
}

struct handover *handover_start(const struct trip *trip, enum protocol protocol,
                                const char *proxy_authorization)
{
    struct handover *handover = NEW(struct handover);
    *handover = (struct handover){*trip, -1, -1, .timer = timer_after(0, send_socket, handover),
                                  .deadline = loop_now() + TAKEN_MS};
    open_socket(handover, protocol == PROTOCOL_TLS && stream_quiet(trip->upstream));
    struct destination_text destination = destination_format(&trip->destination, 0);
    struct channel *channel = handover->channel = channel_open(
        handover->mux, RECORD_JSON(secrets_job, .destination = destination.text, .protocol = protocol,
                                   .proxy_authorization = proxy_authorization));
    channel_watch(channel, on_progress, on_answer, handover);
    handover->client = relay_start(trip->client, channel_lane(channel, LANE_MAIN), on_client_done, handover);
    if (handover->trip.upstream)
        handover->upstream =
            relay_start(channel_lane(channel, LANE_STDERR), trip->upstream, on_upstream_done, handover);
    return handover;
}
