/* Answering a call into a sandbox. */
#include "host/server/e2b/connect.h"
#include "host/server/e2b/e2b.h"
#include "lib/base/text.h"

#include <errno.h>

/* Where commands and relative paths start. */
static const char *e2b_home(const struct e2b_call *call)
{
    return streq(call->user, "root") ? "/root" : E2B_HOME;
}

char *e2b_path(const struct e2b_call *call, const char *path)
{
    if (!path || !*path || streq(path, "~"))
        return xstrdup(e2b_home(call));
    return *path == '/' ? xstrdup(path)
                        : xasprintf("%s/%s", e2b_home(call), after_prefix(path, "~/") ?: path);
}

json_t *e2b_env(const struct e2b_call *call, const char *cwd, json_t *envs)
{
    json_t *env = json_pack("{s:s, s:o}", "HOME", e2b_home(call), "PWD", json_bytes(cwd));
    json_object_update(env, envs);
    return env;
}

void e2b_release(void *context)
{
    struct e2b_call *call = context;
    if (call->cleanup)
        call->cleanup(call);
    channel_cancel(call->channel);
    mux_destroy(call->keeper);
    stream_close(call->out);
    timer_destroy(call->pulse);
    json_decref(call->request);
    free(call->sandbox);
    free(call);
}

static void on_out(void *context)
{
    struct e2b_call *call = context;
    if (stream_gone(call->out))
        e2b_release(call);
    else if (call->writable)
        call->writable(call);
}

struct stream *e2b_open_stream(struct exchange *exchange)
{
    AUTO_HEAD struct http_head head = reply_head(200, "application/connect+json");
    return exchange_begin(exchange, &head);
}

void e2b_write_envelope(struct stream *body, uint8_t flags, json_t *stolen)
{
    AUTO_JSON json_t *message = stolen;
    AUTO_BUF struct buf envelope = {0};
    connect_wrap(&envelope, flags, message);
    stream_write(body, envelope.data, envelope.length);
}

static void on_pulse(void *context)
{
    struct e2b_call *call = context;
    if (stream_room(call->out) > 0)
        e2b_write_envelope(call->out, CONNECT_MESSAGE, json_pack("{s:{}}", "keepalive"));
    timer_start(call->pulse, call->pulse_ms);
}

static void send_envelope(struct e2b_call *call, uint8_t flags, json_t *message)
{
    if (!call->out) {
        call->out = e2b_open_stream(TAKE(call->exchange));
        stream_watch(call->out, on_out, call);
        call->pulse = timer_new(on_pulse, call);
    }
    e2b_write_envelope(call->out, flags, message);
    timer_start(call->pulse, call->pulse_ms);
}

void e2b_send(struct e2b_call *call, json_t *message)
{
    send_envelope(call, CONNECT_MESSAGE, message);
}

void e2b_reply(struct e2b_call *call, json_t *message)
{
    AUTO_JSON json_t *answer = message ?: json_object();
    if (call->method->kind == E2B_STREAM)
        send_envelope(call, CONNECT_END, TAKE(answer));
    else
        reply_json(TAKE(call->exchange), 200, answer);
    e2b_release(call);
}

void e2b_reply_error(struct exchange *exchange, int status, const struct error *err)
{
    AUTO_JSON json_t *body = json_pack("{s:i, s:o}", "code", status, "message", connect_error_text(err));
    reply_json(exchange, status, body);
}

int e2b_plain_status(const struct error *err)
{
    if (err->errnum == EKEYREJECTED)
        return 401;
    if (err->errnum == ENOSPC)
        return 507;
    return err->code == ERR_UNAVAILABLE ? 502 : error_http_status(err->code);
}

void e2b_fail(struct e2b_call *call, const struct error *err)
{
    AUTO_JSON json_t *body = connect_error(err);
    if (call->method->kind == E2B_STREAM)
        send_envelope(call, CONNECT_END, json_pack("{s:O}", "error", body));
    else if (call->method->kind == E2B_UNARY)
        reply_json(TAKE(call->exchange), connect_error_status(err), body);
    else
        e2b_reply_error(TAKE(call->exchange), e2b_plain_status(err), err);
    e2b_release(call);
}

void e2b_reject(struct e2b_call *call, const char *why)
{
    e2b_fail(call, FAILURE(ERR_INVALID_ARGUMENT, "%s", why));
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct e2b_call *call = context;
    call->channel = NULL;
    if (!result)
        e2b_fail(call, err);
    else if (call->answered)
        call->answered(call, result);
    else
        e2b_reply(call, NULL);
}

void e2b_ask(struct e2b_call *call, json_t *request, int64_t milliseconds,
             void (*answered)(struct e2b_call *call, json_t *result))
{
    call->answered = answered;
    if (call->timeout_ms > 0 && call->timeout_ms < milliseconds)
        milliseconds = call->timeout_ms;
    call->channel = mux_call(call->keeper, request, milliseconds, on_answer, call);
}
