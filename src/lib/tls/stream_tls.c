/* A stream whose bytes travel encrypted over another. The peer is hostile. */
#include "lib/io/stream_backend.h"
#include "lib/tls/tls.h"

#include <sys/param.h>

enum {
    RECORD_SIZE = 16 << 10,
    INPUT_HIGH_WATER = 64 << 10,
    BACKLOG_MAX =
        512 << 10, /* above all that send_plain() queues: only the protocol's own replies reach it */
    HANDSHAKE_MS = 30000,
};

struct tls_stream {
    struct stream stream;
    const struct tls_module *module;
    struct tls_session *session;
    struct stream *transport;
    struct timer *deadline;
    bool established, broken;
};

static void pass_output(struct tls_stream *tls)
{
    const char *data;
    size_t length = tls->module->output(tls->session, &data);
    if (length == 0)
        return;
    stream_write(tls->transport, data, length);
    tls->module->sent(tls->session);
}

static void break_off(struct tls_stream *tls, const struct error *why)
{
    tls->broken = true;
    timer_stop(tls->deadline);
    stream_input_ended(&tls->stream, why);
    stream_output_gone(&tls->stream);
}

static void report(struct tls_stream *tls, const struct tls_problem *problem)
{
    struct error err;
    if (problem->untrusted) {
        fail(&err, ERR_DENIED, "its certificate cannot be verified: %s", problem->text);
        error_hint(&err, "if it has a private CA, name that in SSL_CERT_FILE when you start the sandbox");
    } else {
        fail(&err, ERR_UNAVAILABLE, "TLS failed: %s", problem->text);
    }
    break_off(tls, &err);
}

static void end_input(struct tls_stream *tls, const struct error *why)
{
    if (tls->established) {
        stream_input_ended(&tls->stream, why);
        return;
    }
    struct error err;
    fail(&err, ERR_UNAVAILABLE, "the connection ended during the TLS handshake");
    break_off(tls, &err);
}

/* Returns whether it is worth calling again. */
static bool receive(struct tls_stream *tls)
{
    char plain[RECORD_SIZE];
    size_t length = sizeof(plain);
    struct tls_problem problem;
    enum tls_status status = tls->module->read(tls->session, plain, &length, &problem);
    pass_output(tls);
    if (!tls->established && status != TLS_FAILED && tls->module->established(tls->session)) {
        tls->established = true;
        timer_stop(tls->deadline);
    }
    if (status == TLS_DATA) {
        buf_append(&tls->stream.input, plain, length);
        stream_wake(&tls->stream);
        return true;
    }
    const char *data;
    length = MIN(stream_peek(tls->transport, &data), 2 * RECORD_SIZE);
    if (status == TLS_FAILED) {
        report(tls, &problem);
    } else if (status == TLS_CLOSED) {
        end_input(tls, NULL);
    } else if (length > 0) {
        tls->module->feed(tls->session, data, length);
        stream_consume(tls->transport, length);
        return true;
    } else if (stream_ended(tls->transport)) {
        /* Many peers close without TLS's own goodbye, so that is no error. */
        tls->stream.input_unannounced = true;
        end_input(tls, stream_error(tls->transport));
    }
    return false;
}

static void on_transport(void *context)
{
    struct tls_stream *tls = context;
    struct stream *stream = &tls->stream;
    size_t high_water = streams_crowded() ? RECORD_SIZE : INPUT_HIGH_WATER;
    while (!stream->input_ended && stream->input.length < high_water &&
           stream_queued(tls->transport) < BACKLOG_MAX && receive(tls))
        continue;
    if (stream_gone(tls->transport))
        stream_output_gone(stream);
    else
        stream_flush(stream);
}

static void on_deadline(void *context)
{
    struct error err;
    fail(&err, ERR_TIMEOUT, "the TLS handshake took over %d s", HANDSHAKE_MS / 1000);
    break_off(context, &err);
}

static size_t send_plain(struct stream *stream, const struct iovec *parts, int count)
{
    struct tls_stream *tls = (struct tls_stream *)stream;
    size_t sent = 0, unpassed = 0;
    for (int i = 0; tls->established && i < count; i++) {
        for (size_t at = 0, length; at < parts[i].iov_len; at += length, sent += length) {
            if (stream_room(tls->transport) == 0)
                return sent;
            length = MIN(parts[i].iov_len - at, RECORD_SIZE);
            struct tls_problem problem;
            if (!tls->module->write(tls->session, (const char *)parts[i].iov_base + at, length, &problem)) {
                report(tls, &problem);
                return sent;
            }
            /* A head and the start of its body leave together. */
            unpassed += length;
            if (unpassed >= RECORD_SIZE) {
                pass_output(tls);
                unpassed = 0;
            }
        }
    }
    pass_output(tls);
    return sent;
}

static void on_consumed(struct stream *stream, size_t length)
{
    stream_wake(((struct tls_stream *)stream)->transport);
}

static void end_output(struct stream *stream)
{
    struct tls_stream *tls = (struct tls_stream *)stream;
    if (tls->established && !tls->broken && stream->closure == STREAM_ORDERLY) {
        tls->module->end(tls->session);
        pass_output(tls);
    }
    stream_end(tls->transport);
}

/* Queued output may outlive the owner, and with it a tally that the owner keeps of the transport. */
static void on_unwanted(struct stream *stream)
{
    stream_count(((struct tls_stream *)stream)->transport, NULL);
}

static void destroy(struct stream *stream, bool aborted)
{
    struct tls_stream *tls = (struct tls_stream *)stream;
    /* A break that the owner asked for comes after all that it wrote, which the transport may still hold. */
    bool breaks_later = stream->closure == STREAM_BROKEN && stream->closed;
    if (breaks_later)
        stream_set_closure(tls->transport, STREAM_BROKEN);
    (aborted && !breaks_later ? stream_abort : stream_close)(tls->transport);
    tls->module->destroy(tls->session);
    timer_destroy(tls->deadline);
    free(tls);
}

struct stream *tls_stream_create(const struct tls_module *module, struct tls_session *session,
                                 struct stream *transport)
{
    static const struct stream_backend backend = {.send = send_plain,
                                                  .consumed = on_consumed,
                                                  .end = end_output,
                                                  .unwanted = on_unwanted,
                                                  .destroy = destroy};
    struct tls_stream *tls = NEW(struct tls_stream);
    *tls = (struct tls_stream){.module = module, .session = session, .transport = transport};
    stream_init(&tls->stream, &backend);
    tls->deadline = timer_new(on_deadline, tls);
    timer_start(tls->deadline, HANDSHAKE_MS);
    stream_watch(transport, on_transport, tls);
    return &tls->stream;
}

bool tls_stream_established(const struct stream *stream)
{
    return ((const struct tls_stream *)stream)->established;
}
