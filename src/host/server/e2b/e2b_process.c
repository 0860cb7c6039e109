/* E2B's commands, as the keeper's. Each method hands its call on, and the keeper checks the values. */
#include "host/server/e2b/e2b_process.h"

#include "host/server/core/commands.h"
#include "host/server/e2b/connect.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <signal.h>

static void write_event(struct stream *body, const char *kind, json_t *stolen)
{
    e2b_write_envelope(body, CONNECT_MESSAGE, json_pack("{s:{s:o}}", "event", kind, stolen));
}

static void write_failure(struct stream *body, const struct error *err)
{
    e2b_write_envelope(body, CONNECT_END, json_pack("{s:o}", "error", connect_error(err)));
}

static void refuse(struct exchange *exchange, const struct error *err)
{
    struct stream *body = e2b_open_stream(exchange);
    write_failure(body, err);
    stream_close(body);
}

/* What a start does not find is its working directory, which E2B counts as a bad argument. */
static void refuse_start(struct exchange *exchange, const struct error *err)
{
    struct error theirs = *err;
    if (theirs.code == ERR_NOT_FOUND)
        theirs.code = ERR_INVALID_ARGUMENT;
    refuse(exchange, &theirs);
}

static struct stream *begin(struct exchange *exchange, json_t *command)
{
    struct stream *body = e2b_open_stream(exchange);
    write_event(body, "start", json_pack("{s:O*}", "pid", json_object_get(command, "pid")));
    return body;
}

static void write_output(struct stream *body, const char *source, const char *base64)
{
    write_event(body, "data", json_pack("{s:o}", source, json_string_nocheck(base64)));
}

static void write_keep_alive(struct stream *body)
{
    write_event(body, "keepalive", json_object());
}

static json_t *describe_status(const json_t *result, int exit_code, int signal_number)
{
    if (json_object_get(result, "error"))
        return json_text(json_get_string(json_object_get(result, "error"), "message", ""));
    if (!signal_number)
        return json_sprintf("exit status %d", exit_code);
    const char *name = strsignal(signal_number);
    return json_sprintf("signal: %c%s%s", tolower((unsigned char)*name), name + 1,
                        json_get_bool(result, "out_of_memory") ? " (out of memory)" : "");
}

static void write_end(struct stream *body, json_t *result, const struct error *err)
{
    struct error late;
    if (json_get_bool(result, "timed_out")) {
        fail(&late, ERR_TIMEOUT, "the command ran out of time, and was ended");
        err = &late;
    }
    if (err) {
        write_failure(body, err);
        return;
    }
    int signal_number = (uint8_t)json_get_integer(result, "signal", 0);
    int exit_code = signal_number ? -1 : (uint8_t)json_get_integer(result, "exit_code", -1);
    AUTO_JSON json_t *status = describe_status(result, exit_code, signal_number);
    write_event(body, "end",
                json_pack("{s:i, s:b, s:O, s:O*}", "exitCode", exit_code, "exited", !signal_number, "status",
                          status, "error", exit_code ? status : NULL));
    e2b_write_envelope(body, CONNECT_END, json_object());
}

static const struct command_format start_format = {refuse_start,     begin, write_output, write_end,
                                                   write_keep_alive, "pty"};
static const struct command_format connect_format = {refuse,           begin, write_output, write_end,
                                                     write_keep_alive, "pty"};

static void follow(struct e2b_call *call, json_t *request, const struct command_format *format)
{
    command_follow(TAKE(call->exchange), TAKE(call->keeper), request, format, call->pulse_ms);
    e2b_release(call);
}

static void reject(struct e2b_call *call, const char *why)
{
    struct error err;
    fail(&err, ERR_INVALID_ARGUMENT, "%s", why);
    e2b_fail(call, &err);
}

static void add_size(json_t *request, const json_t *message)
{
    const json_t *size = json_object_get(json_object_get(message, "pty"), "size");
    json_object_set_new(request, "rows", json_integer(json_get_integer(size, "rows", 0) ?: 24));
    json_object_set_new(request, "columns", json_integer(json_get_integer(size, "cols", 0) ?: 80));
}

void e2b_process_start(struct e2b_call *call)
{
    json_t *process = json_object_get(call->request, "process");
    if (!*json_get_string(process, "cmd", "")) {
        reject(call, "the process needs a \"cmd\"");
        return;
    }
    json_t *argv = json_pack("[O]", json_object_get(process, "cmd"));
    json_array_extend(argv, json_object_get(process, "args"));
    AUTO_FREE char *given = json_to_bytes(json_object_get(process, "cwd"));
    AUTO_FREE char *cwd = e2b_path(call, given);
    bool tty = json_is_object(json_object_get(call->request, "pty"));
    /* SDKs from before `stdin` existed expect it to be open. */
    bool keeps_input = tty || !json_is_false(json_object_get(call->request, "stdin"));
    json_t *request = json_pack(
        "{s:s, s:o, s:o, s:o, s:s, s:b, s:b, s:b, s:O*, s:o*}", "op", "command_start", "argv", argv, "cwd",
        json_bytes(cwd), "env", e2b_env(call, cwd, json_object_get(process, "envs")), "user", call->user,
        "tty", tty, "stdin", keeps_input, "detach", true, "tag", json_object_get(call->request, "tag"),
        "timeout_ms", call->timeout_ms ? json_integer(call->timeout_ms) : NULL);
    if (tty)
        add_size(request, call->request);
    follow(call, request, &start_format);
}

/* A request about the process that the call selects. */
static json_t *request_for(const struct e2b_call *call, const char *operation)
{
    const json_t *selector = json_object_get(call->request, "process");
    return json_pack("{s:s, s:O*, s:O*}", "op", operation, "pid", json_object_get(selector, "pid"), "tag",
                     json_object_get(selector, "tag"));
}

void e2b_process_connect(struct e2b_call *call)
{
    follow(call, request_for(call, "command_attach"), &connect_format);
}

static json_t *describe_process(const json_t *command)
{
    AUTO_JSON json_t *args = json_copy(json_object_get(command, "argv"));
    if (json_get_bool(command, "shell"))
        json_array_insert_new(args, 0, json_string("$SHELL"));
    json_t *config = json_pack("{s:O, s:O, s:O*, s:O*}", "cmd", json_array_get(args, 0), "args", args, "envs",
                               json_object_get(command, "env"), "cwd", json_object_get(command, "cwd"));
    json_array_remove(args, 0);
    return json_pack("{s:o, s:O*, s:O*}", "config", config, "pid", json_object_get(command, "pid"), "tag",
                     json_object_get(command, "tag"));
}

static void on_listed(struct e2b_call *call, json_t *result)
{
    json_t *processes = json_array(), *command;
    size_t index;
    json_array_foreach(json_object_get(result, "commands"), index, command)
        json_array_append_new(processes, describe_process(command));
    e2b_reply(call, json_pack("{s:o}", "processes", processes));
}

void e2b_process_list(struct e2b_call *call)
{
    e2b_ask(call, json_pack("{s:s}", "op", "command_list"), COMMAND_CALL_MS, on_listed);
}

void e2b_process_update(struct e2b_call *call)
{
    json_t *request = request_for(call, "command_control");
    if (json_is_object(json_object_get(call->request, "pty")))
        add_size(request, call->request);
    e2b_ask(call, request, COMMAND_CALL_MS, NULL);
}

void e2b_process_signal(struct e2b_call *call)
{
    static const struct {
        const char *name;
        int number;
    } signals[] = {{"SIGNAL_SIGKILL", SIGKILL}, {"SIGNAL_SIGTERM", SIGTERM}};
    /* Protobuf's JSON gives an enum by name or by number. */
    FOR_EACH(known, signals)
        if (streq(json_get_string(call->request, "signal", ""), known->name) ||
            json_get_integer(call->request, "signal", 0) == known->number) {
            json_t *request = request_for(call, "command_control");
            json_object_set_new(request, "signal", json_integer(known->number));
            e2b_ask(call, request, COMMAND_CALL_MS, NULL);
            return;
        }
    reject(call, "the signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
}

static void on_given(struct exchange *exchange, json_t *result, const struct error *err)
{
    AUTO_JSON json_t *body = err ? connect_error(err) : json_object();
    reply_json(exchange, err ? connect_error_status(err) : 200, body);
}

static void give(struct e2b_call *call, const struct buf *bytes, bool ends)
{
    json_t *request = request_for(call, "command_input");
    json_object_set_new(request, "end", json_boolean(ends));
    command_give(TAKE(call->exchange), TAKE(call->keeper), request, bytes, on_given);
    e2b_release(call);
}

void e2b_process_input(struct e2b_call *call)
{
    const json_t *input = json_object_get(call->request, "input");
    const json_t *text = json_object_get(input, "stdin") ?: json_object_get(input, "pty");
    AUTO_BUF struct buf bytes = {0};
    if (json_is_string(text) &&
        base64_append_decoded(&bytes, json_string_value(text), json_string_length(text)))
        give(call, &bytes, false);
    else
        reject(call, "the input needs \"stdin\" or \"pty\", in base64 with its padding");
}

void e2b_process_close_stdin(struct e2b_call *call)
{
    give(call, &(struct buf){0}, true);
}
