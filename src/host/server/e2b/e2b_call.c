/* Admitting a call into a sandbox, and answering it. */
#include "host/server/core/perform.h"
#include "host/server/core/server.h"
#include "host/server/e2b/connect.h"
#include "host/server/e2b/e2b.h"
#include "host/server/e2b/e2b_access.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/http/url.h"

#include <errno.h>

enum {
    PULSE_SECONDS_MAX = 50,
};

static const struct user {
    const char *theirs, *ours, *home;
} users[] = {
    {"user", "agent", E2B_HOME},
    {"agent", "agent", E2B_HOME},
    {"root", "root", "/root"},
};

/* Where commands and relative paths start. */
static const char *e2b_home(const struct e2b_call *call)
{
    FOR_EACH(user, users)
        if (streq(user->ours, call->user))
            return user->home;
    return E2B_HOME;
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

void e2b_release(struct e2b_call *call)
{
    if (call->cleanup)
        call->cleanup(call);
    channel_cancel(call->channel);
    mux_destroy(call->keeper);
    stream_close(call->out);
    timer_destroy(call->pulse);
    json_decref(call->pulse_message);
    json_decref(call->request);
    free(call->sandbox);
    free(call);
}

static void on_gone(void *context)
{
    struct e2b_call *call = context;
    call->exchange = NULL;
    e2b_release(call);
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

static void send_envelope(struct e2b_call *call, uint8_t flags, json_t *message)
{
    if (!call->out) {
        call->out = e2b_open_stream(TAKE(call->exchange));
        stream_watch(call->out, on_out, call);
    }
    e2b_write_envelope(call->out, flags, message);
    if (call->pulse)
        timer_start(call->pulse, call->pulse_ms);
}

void e2b_send(struct e2b_call *call, json_t *message)
{
    send_envelope(call, CONNECT_MESSAGE, message);
}

static void on_pulse(void *context)
{
    struct e2b_call *call = context;
    if (call->out && stream_room(call->out) > 0)
        e2b_send(call, json_incref(call->pulse_message));
    else
        timer_start(call->pulse, call->pulse_ms);
}

void e2b_keep_alive(struct e2b_call *call, json_t *message)
{
    json_decref(call->pulse_message);
    call->pulse_message = message;
    call->pulse = call->pulse ?: timer_new(on_pulse, call);
    timer_start(call->pulse, call->pulse_ms);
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

/* Connect calls name the user as Basic credentials with no password. */
static char *named_user(const struct e2b_call *call, const struct http_head *request)
{
    if (call->method->kind == E2B_PLAIN)
        return url_query(request->target, "username");
    const char *encoded = after_prefix(http_get(request, "Authorization") ?: "", "Basic ");
    if (!encoded)
        return NULL;
    AUTO_BUF struct buf pair = {0};
    base64_append_decoded(&pair, encoded, strlen(encoded));
    return xstrndup(buf_text(&pair), strcspn(buf_text(&pair), ":"));
}

static int choose_user(struct e2b_call *call, const struct http_head *request, struct error *err)
{
    AUTO_FREE char *name = named_user(call, request);
    FOR_EACH(user, users)
        if (streq(user->theirs, name ?: users[0].theirs)) {
            call->user = user->ours;
            return 0;
        }
    fail(err, ERR_INVALID_ARGUMENT, "there is no user \"%.100s\"", name);
    return error_hint(err, "choose user or root");
}

static int read_number(const struct http_head *request, const char *header, int64_t *value, struct error *err)
{
    const char *text = http_get(request, header);
    return text && parse_integer(text, 0, 9999999999, value, err) < 0 ? error_prefix(err, "%s", header) : 0;
}

static int read_options(struct e2b_call *call, const struct http_head *request, struct error *err)
{
    int64_t seconds = 0;
    bool is_plain = call->method->kind == E2B_PLAIN;
    if (e2b_check_query(request->target, is_plain ? call->method->fields : NULL, err) < 0 ||
        request_check_headers(request, is_plain, err) < 0 || choose_user(call, request, err) < 0 ||
        read_number(request, "Connect-Timeout-Ms", &call->timeout_ms, err) < 0 ||
        read_number(request, "Keepalive-Ping-Interval", &seconds, err) < 0)
        return -1;
    call->pulse_ms = 1000 * (seconds > 0 && seconds < PULSE_SECONDS_MAX ? seconds : PULSE_SECONDS_MAX);
    if (is_plain || strstr(http_get(request, "Content-Type") ?: "", "json"))
        return 0;
    return fail(err, ERR_INVALID_ARGUMENT, "Connect messages must be JSON, not binary Protobuf");
}

static void dispatch(struct e2b_call *call)
{
    struct error err;
    if ((call->keeper = perform_connect(call->sandbox, &err))) {
        call->method->handle(call);
        return;
    }
    /* Not found would be taken to mean the file or the process. */
    if (err.code != ERR_DENIED)
        fail(&err, ERR_UNAVAILABLE, "%s", err.message);
    e2b_fail(call, &err);
}

static void on_body(void *context, struct exchange *exchange, const struct buf *body, const struct error *why)
{
    struct e2b_call *call = context;
    struct error err;
    AUTO_BUF struct buf inner = {0};
    if (!why && call->method->kind == E2B_UNARY)
        call->request = request_json(body, &err);
    else if (!why && connect_unwrap(body, &inner, &err) == 0)
        call->request = request_json(&inner, &err);
    if (call->request && e2b_check_fields(call->request, call->method->fields, &err) == 0)
        dispatch(call);
    else
        e2b_fail(call, why ?: &err);
}

static void refuse_unknown(struct e2b_call *call)
{
    const char *target = exchange_request(call->exchange)->target;
    struct error err;
    fail(&err, ERR_INVALID_ARGUMENT, "Hutch does not support E2B's %.*s", (int)strcspn(target, "?"), target);
    err.errnum = ENOSYS;
    e2b_fail(call, &err);
}

static const struct e2b_method *find_method(const struct http_head *request)
{
    static const struct e2b_method unknown = {.kind = E2B_UNARY, .handle = refuse_unknown};
    for (const struct e2b_method *method = e2b_methods; method->verb; method++) {
        AUTO_JSON json_t *matched = url_match(method->path, request->target);
        if (matched && streq(method->verb, request->method))
            return method;
    }
    return http_get(request, "E2b-Sandbox-Id") ? &unknown : NULL;
}

bool e2b_call_serve(struct exchange *exchange)
{
    const struct http_head *request = exchange_request(exchange);
    const struct e2b_method *method = server.is_private ? NULL : find_method(request);
    if (!method)
        return false;
    struct error err;
    struct e2b_call *call = NEW(struct e2b_call);
    *call = (struct e2b_call){exchange, .method = method};
    exchange_watch(exchange, on_gone, call);
    if (!(call->sandbox = e2b_admit(request, &err)) ||
        (method->verb && read_options(call, request, &err) < 0))
        e2b_fail(call, &err);
    else if (method->kind == E2B_PLAIN || !method->verb)
        dispatch(call);
    else
        exchange_collect(exchange, REQUEST_JSON_MAX, on_body, call);
    return true;
}
