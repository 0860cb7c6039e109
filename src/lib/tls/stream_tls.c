/* A stream whose bytes travel encrypted over another. The peer is hostile. */
#include "lib/io/stream_backend.h"
#include "lib/tls/internal.h"

#include <openssl/err.h>
#include <string.h>
#include <sys/param.h>

enum {
    RECORD_SIZE = 16 << 10,
    BATCH_SIZE = 128 << 10, /* that is decrypted, or encrypted, before it is passed on */
    BACKLOG_MAX =
        512 << 10, /* above all that send_plain() queues: only the protocol's own replies reach it */
    HANDSHAKE_MS = 30000,
};

struct tls_stream {
    struct stream stream;
    SSL *session;
    struct stream *transport;
    struct buf encrypted; /* for the transport */
    struct timer *deadline;
    bool established, broken;
};

/* OpenSSL's own memory BIOs would cost one more copy each way. */
static int read_transport(BIO *bio, char *data, size_t room, size_t *length)
{
    struct tls_stream *tls = BIO_get_data(bio);
    const char *input;
    *length = MIN(stream_peek(tls->transport, &input), room);
    memcpy(data, input, *length);
    stream_consume(tls->transport, *length);
    BIO_clear_retry_flags(bio);
    if (*length == 0)
        BIO_set_retry_read(bio);
    return *length > 0;
}

static int write_transport(BIO *bio, const char *data, size_t length, size_t *written)
{
    buf_append(&((struct tls_stream *)BIO_get_data(bio))->encrypted, data, *written = length);
    return 1;
}

static long control_transport(BIO *bio, int command, long number, void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static BIO *transport_bio(struct tls_stream *tls)
{
    static BIO_METHOD *method;
    if (!method && (method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream"))) {
        BIO_meth_set_read_ex(method, read_transport);
        BIO_meth_set_write_ex(method, write_transport);
        BIO_meth_set_ctrl(method, control_transport);
    }
    BIO *bio = method ? BIO_new(method) : NULL;
    if (!bio)
        abort(); /* out of memory */
    BIO_set_data(bio, tls);
    return bio;
}

static void pass_output(struct tls_stream *tls)
{
    stream_write(tls->transport, tls->encrypted.data, tls->encrypted.length);
    buf_clear(&tls->encrypted);
}

static void break_off(struct tls_stream *tls, const struct error *why)
{
    tls->broken = true;
    timer_stop(tls->deadline);
    stream_input_ended(&tls->stream, why);
    stream_output_gone(&tls->stream);
}

int tls_fail(struct error *err)
{
    unsigned long error = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    ERR_clear_error();
    return fail(err, ERR_UNAVAILABLE, "%s", reason ?: "OpenSSL gave no reason");
}

static void report(struct tls_stream *tls)
{
    struct error err;
    long verdict = tls->session ? SSL_get_verify_result(tls->session) : X509_V_OK;
    tls_fail(&err);
    error_prefix(&err, "TLS failed");
    if (verdict != X509_V_OK) {
        fail(&err, ERR_DENIED, "its certificate cannot be verified: %s",
             X509_verify_cert_error_string(verdict));
        error_hint(&err, "if it has a private CA, name that in SSL_CERT_FILE when you start the sandbox");
    }
    break_off(tls, &err);
}

static void end_input(struct tls_stream *tls, const struct error *why)
{
    if (tls->established) {
        stream_input_ended(&tls->stream, why);
        return;
    }
    break_off(tls, FAILURE(ERR_UNAVAILABLE, "the connection ended during the TLS handshake"));
}

/* Returns whether it is worth calling again. */
static bool receive(struct tls_stream *tls)
{
    struct buf *input = &tls->stream.input;
    size_t length = 0;
    ERR_clear_error();
    int result = SSL_read_ex(tls->session, buf_reserve(input, RECORD_SIZE), RECORD_SIZE, &length);
    int status = SSL_get_error(tls->session, result);
    buf_commit(input, length);
    pass_output(tls);
    if (!tls->established && status != SSL_ERROR_SSL && SSL_is_init_finished(tls->session)) {
        tls->established = true;
        timer_stop(tls->deadline);
    }
    if (status == SSL_ERROR_NONE) {
        stream_wake(&tls->stream);
    } else if (status == SSL_ERROR_ZERO_RETURN) {
        end_input(tls, NULL);
    } else if (status != SSL_ERROR_WANT_READ) {
        report(tls);
    } else if (stream_ended(tls->transport)) {
        /* Many peers close without TLS's own goodbye, so that is no error. */
        tls->stream.input_unannounced = true;
        end_input(tls, stream_error(tls->transport));
    }
    return status == SSL_ERROR_NONE;
}

static void on_transport(void *context)
{
    struct tls_stream *tls = context;
    struct stream *stream = &tls->stream;
    size_t high_water = streams_crowded() ? RECORD_SIZE : BATCH_SIZE;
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
    break_off(context, FAILURE(ERR_TIMEOUT, "the TLS handshake took over %d s", HANDSHAKE_MS / 1000));
}

static size_t send_plain(struct stream *stream, const struct iovec *parts, int count)
{
    struct tls_stream *tls = (struct tls_stream *)stream;
    size_t sent = 0;
    for (int i = 0; tls->established && !tls->broken && i < count; i++) {
        for (size_t at = 0, length; at < parts[i].iov_len; at += length, sent += length) {
            if (stream_room(tls->transport) == 0)
                return sent;
            length = MIN(parts[i].iov_len - at, streams_crowded() ? RECORD_SIZE : BATCH_SIZE);
            buf_reserve(&tls->encrypted, length + length / 64);
            ERR_clear_error();
            if (!SSL_write_ex(tls->session, (const char *)parts[i].iov_base + at, length, &length)) {
                report(tls);
                return sent;
            }
            /* A head and the start of its body leave together. */
            if (tls->encrypted.length >= RECORD_SIZE)
                pass_output(tls);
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
        SSL_shutdown(tls->session);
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
    SSL_free(tls->session);
    buf_clear(&tls->encrypted);
    timer_destroy(tls->deadline);
    free(tls);
}

struct stream *tls_stream_create(SSL *session, struct stream *transport)
{
    static const struct stream_backend backend = {.send = send_plain,
                                                  .consumed = on_consumed,
                                                  .end = end_output,
                                                  .unwanted = on_unwanted,
                                                  .destroy = destroy};
    struct tls_stream *tls = NEW(struct tls_stream);
    *tls = (struct tls_stream){.session = session, .transport = transport};
    stream_init(&tls->stream, &backend);
    tls->deadline = timer_after(HANDSHAKE_MS, on_deadline, tls);
    stream_watch(transport, on_transport, tls);
    if (session) {
        BIO *bio = transport_bio(tls);
        SSL_set_bio(session, bio, bio);
    } else {
        report(tls);
    }
    return &tls->stream;
}

bool tls_stream_established(const struct stream *stream)
{
    return ((const struct tls_stream *)stream)->established;
}
