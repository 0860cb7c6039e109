/* E2B's commands, as the keeper's. Each method hands its call on, and the keeper checks the values. */
#include "host/server/core/commands.h"
#include "host/server/e2b/connect.h"
#include "host/server/e2b/e2b.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "model/arguments.h"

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

static json_t *describe_status(const struct guest_exit *end, int exit_code, int signal_number)
{
    if (end->error)
        return json_text(json_get_string(end->error, "message", ""));
    if (!signal_number)
        return json_sprintf("exit status %d", exit_code);
    const char *name = strsignal(signal_number);
    return json_sprintf("signal: %c%s%s", tolower((unsigned char)*name), name + 1,
                        end->out_of_memory ? " (out of memory)" : "");
}

static void write_end(struct stream *body, json_t *result, const struct error *err)
{
    struct error late;
    RECORD_FROM(guest_exit, end, result);
    if (end.timed_out) {
        fail(&late, ERR_TIMEOUT, "the command ran out of time, and was ended");
        err = &late;
    }
    if (err) {
        write_failure(body, err);
        return;
    }
    int signal_number = (uint8_t)end.signal;
    int exit_code = signal_number ? -1 : (uint8_t)end.exit_code;
    AUTO_JSON json_t *status = describe_status(&end, exit_code, signal_number);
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

/* `pty` may be NULL. */
static json_t *add_size(json_t *request, const struct e2b_pty *pty)
{
    if (pty)
        json_object_update_new(request, RECORD_JSON(guest_control, .rows = pty->size.rows ?: 24,
                                                    .columns = pty->size.cols ?: 80));
    return request;
}

void e2b_process_start(struct e2b_call *call)
{
    RECORD_FROM(e2b_start, start, call->request);
    if (!*start.process.cmd) {
        e2b_reject(call, "the process needs a \"cmd\"");
        return;
    }
    json_t *argv = json_pack("[s]", start.process.cmd);
    json_array_extend(argv, start.process.args);
    AUTO_FREE char *cwd = e2b_path(call, start.process.cwd);
    AUTO_JSON json_t *env = e2b_env(call, cwd, start.process.envs);
    json_t *request = RECORD_JSON(
        args_command_start, .tty = start.pty, .timeout_ms = call->timeout_ms, .user = call->user, .env = env,
        .stdin_data = start.pty || start.keeps_input, .detach = true, .tag = start.tag);
    json_object_update_new(
        request, json_pack("{s:s, s:o, s:o}", "op", "command_start", "argv", argv, "cwd", json_bytes(cwd)));
    follow(call, add_size(request, start.pty), &start_format);
}

/* A request about the process that the call selects. */
static json_t *request_for(const struct e2b_selector *process, const char *operation)
{
    return guest_request(operation, record_write(&e2b_selector_record, process));
}

void e2b_process_connect(struct e2b_call *call)
{
    RECORD_FROM(e2b_selection, message, call->request);
    follow(call, request_for(&message.process, "command_attach"), &connect_format);
}

static json_t *describe_process(const json_t *command)
{
    RECORD_FROM(guest_program, program, command);
    RECORD_FROM(e2b_selector, selector, command);
    AUTO_JSON json_t *args = program.argv ? json_from_strv((char *const *)program.argv) : NULL;
    if (program.shell)
        json_array_insert_new(args, 0, json_string("$SHELL"));
    json_t *process = record_write(&e2b_selector_record, &selector);
    json_object_set_new(process, "config",
                        json_pack("{s:O, s:O, s:O*, s:o*}", "cmd", json_array_get(args, 0), "args", args,
                                  "envs", program.env, "cwd", program.cwd ? json_bytes(program.cwd) : NULL));
    json_array_remove(args, 0);
    return process;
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
    RECORD_FROM(e2b_update, update, call->request);
    e2b_ask(call, add_size(request_for(&update.process, "command_control"), update.pty), COMMAND_CALL_MS,
            NULL);
}

void e2b_process_signal(struct e2b_call *call)
{
    static const struct {
        const char *name;
        int number;
    } signals[] = {{"SIGNAL_SIGKILL", SIGKILL}, {"SIGNAL_SIGTERM", SIGTERM}};
    RECORD_FROM(e2b_signal, message, call->request);
    FOR_EACH(known, signals)
        if (streq(json_string_value(message.signal) ?: "", known->name) ||
            json_as_integer(message.signal, 0) == known->number) {
            json_t *request = request_for(&message.process, "command_control");
            json_object_set_new(request, "signal", json_integer(known->number));
            e2b_ask(call, request, COMMAND_CALL_MS, NULL);
            return;
        }
    e2b_reject(call, "the signal must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
}

static void on_given(struct exchange *exchange, json_t *result, const struct error *err)
{
    AUTO_JSON json_t *body = err ? connect_error(err) : json_object();
    reply_json(exchange, err ? connect_error_status(err) : 200, body);
}

static void give(struct e2b_call *call, const struct buf *bytes, bool ends)
{
    RECORD_FROM(e2b_selection, message, call->request);
    json_t *request = request_for(&message.process, "command_input");
    json_object_set_new(request, "end", json_boolean(ends));
    command_give(TAKE(call->exchange), TAKE(call->keeper), request, bytes, on_given);
    e2b_release(call);
}

void e2b_process_input(struct e2b_call *call)
{
    RECORD_FROM(e2b_input, message, call->request);
    const char *text = message.input.pipe ?: message.input.pty;
    AUTO_BUF struct buf bytes = {0};
    if (text && base64_append_decoded(&bytes, text, strlen(text)))
        give(call, &bytes, false);
    else
        e2b_reject(call, "the input needs \"stdin\" or \"pty\", in base64 with its padding");
}

void e2b_process_close_stdin(struct e2b_call *call)
{
    give(call, &(struct buf){0}, true);
}
