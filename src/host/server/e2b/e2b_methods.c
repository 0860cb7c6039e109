/* What can be called in a sandbox, and admitting a call. */
#include "host/server/e2b/e2b.h"

#include "host/server/core/perform.h"
#include "host/server/core/server.h"
#include "host/server/e2b/connect.h"
#include "host/server/e2b/e2b_access.h"
#include "host/server/e2b/e2b_shapes.h"
#include "host/server/router.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/http/url.h"
#include "model/status.h"

enum {
    HEALTH_MS = 10000,
    PULSE_SECONDS_MAX = 50,
};

/* A keeper that is on its way out refuses in its own words, and that too means "not running". */
static void on_status(void *context, json_t *result, const struct error *why)
{
    struct e2b_call *call = context;
    call->channel = NULL;
    RECORD_FROM(sandbox_status, status, result);
    if (streq(status.state, "running")) {
        reply_bytes(call->exchange, 204, NULL, "", 0);
        e2b_release(call);
        return;
    }
    e2b_fail(call, why && why->code == ERR_TIMEOUT
                       ? why
                       : FAILURE(ERR_UNAVAILABLE, "sandbox \"%s\" is not running", call->sandbox));
}

static void health(struct e2b_call *call)
{
    json_t *request = json_pack("{s:s, s:s}", "op", "status", "name", call->sandbox);
    call->channel = mux_call(call->keeper, request, HEALTH_MS, on_status, call);
}

// clang-format off
static const struct e2b_method methods[] = {
    {"POST", "/process.Process/Start", E2B_STREAM, e2b_process_start, &e2b_start_record},
    {"POST", "/process.Process/Connect", E2B_STREAM, e2b_process_connect, &e2b_selection_record},
    {"POST", "/process.Process/List", E2B_UNARY, e2b_process_list},
    {"POST", "/process.Process/Update", E2B_UNARY, e2b_process_update, &e2b_update_record},
    {"POST", "/process.Process/SendInput", E2B_UNARY, e2b_process_input, &e2b_input_record},
    {"POST", "/process.Process/SendSignal", E2B_UNARY, e2b_process_signal, &e2b_signal_record},
    {"POST", "/process.Process/CloseStdin", E2B_UNARY, e2b_process_close_stdin, &e2b_selection_record},
    {"GET", "/health", E2B_PLAIN, health},
    {"GET", "/files", E2B_PLAIN, e2b_download, &e2b_transfer_record},
    {"POST", "/files", E2B_PLAIN, e2b_upload, &e2b_transfer_record},
    {"POST", "/filesystem.Filesystem/Stat", E2B_UNARY, e2b_describe_entry, &e2b_entry_record, "file_stat"},
    {"POST", "/filesystem.Filesystem/MakeDir", E2B_UNARY, e2b_describe_entry, &e2b_entry_record, "folder_make"},
    {"POST", "/filesystem.Filesystem/Move", E2B_UNARY, e2b_move, &e2b_move_record},
    {"POST", "/filesystem.Filesystem/Remove", E2B_UNARY, e2b_remove, &e2b_entry_record},
    {"POST", "/filesystem.Filesystem/ListDir", E2B_UNARY, e2b_list_dir, &e2b_folder_record},
    {"POST", "/filesystem.Filesystem/WatchDir", E2B_STREAM, e2b_watch_dir, &e2b_watch_record},
    {"POST", "/filesystem.Filesystem/CreateWatcher", E2B_UNARY, e2b_create_watcher, &e2b_watch_record},
    {"POST", "/filesystem.Filesystem/GetWatcherEvents", E2B_UNARY, e2b_use_watcher, &e2b_watcher_record, "watcher_take"},
    {"POST", "/filesystem.Filesystem/RemoveWatcher", E2B_UNARY, e2b_use_watcher, &e2b_watcher_record, "watcher_remove"},
};
// clang-format on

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
    call->user = name && streq(name, "root") ? "root" : "agent";
    if (!name || streq(name, "user") || streq(name, call->user))
        return 0;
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
    AUTO_JSON json_t *query = e2b_read_query(request->target, is_plain ? call->method->shape : NULL, err);
    if (!query || request_check_headers(request, is_plain, err) < 0 || choose_user(call, request, err) < 0 ||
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
    if (call->request && e2b_check_fields(call->request, call->method->shape, &err) == 0)
        dispatch(call);
    else
        e2b_fail(call, why ?: &err);
}

static void refuse_unknown(struct e2b_call *call)
{
    const char *target = exchange_request(call->exchange)->target;
    struct error err;
    AUTO_FREE char *what = xasprintf("E2B's %.*s", (int)strcspn(target, "?"), target);
    e2b_unsupported(&err, what, "");
    e2b_fail(call, &err);
}

static const struct e2b_method *find_method(const struct http_head *request)
{
    static const struct e2b_method unknown = {.kind = E2B_UNARY, .handle = refuse_unknown};
    FOR_EACH(method, methods) {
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
    exchange_watch(exchange, e2b_release, call);
    if (!(call->sandbox = e2b_admit(request, &err)) ||
        (method->verb && read_options(call, request, &err) < 0))
        e2b_fail(call, &err);
    else if (method->kind == E2B_PLAIN || !method->verb)
        dispatch(call);
    else
        exchange_collect(exchange, REQUEST_JSON_MAX, on_body, call);
    return true;
}
