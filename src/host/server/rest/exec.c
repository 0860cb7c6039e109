/* Commands over REST, with their output as lines of JSON. */
#include "host/server/rest/exec.h"

#include "host/server/core/commands.h"
#include "host/server/core/reply.h"
#include "model/arguments.h"
#include "model/protocol/guest.h"
#include "lib/base/text.h"

enum {
    KEEP_ALIVE_MS = 30000, /* proxies commonly give up on a response after a minute of silence */
};

// clang-format off
#define COMMAND REST_SANDBOX, {"id", PARAM_TEXT, "The command", PARAM_REQUIRED, .max = 64}
#define SIZE(flags) \
    {"rows", PARAM_INTEGER, "The terminal's height", flags, .min = 1, .max = 65535}, \
    {"columns", PARAM_INTEGER, "The terminal's width", flags, .min = 1, .max = 65535}

const struct operation exec_start_operation = {"exec", NULL, "Run a command, and stream its output",
    PARAMS(REST_SANDBOX,
           {"argv", PARAM_TEXT_LIST, "The program and its arguments"},
           {"command", PARAM_TEXT, "Or a command for the shell"},
           {"env", PARAM_VARIABLES, "Variables to set"},
           {"cwd", PARAM_TEXT, "The working directory (default: /workspace)"},
           {"user", PARAM_TEXT, "Run as agent (the default) or root"},
           {"timeout_ms", PARAM_DURATION, "End the command and all its children after this long"},
           {"tty", PARAM_BOOL, "Give the command a terminal"},
           SIZE(0),
           {"stdin", PARAM_BOOL, "Keep its input open"},
           {"detach", PARAM_BOOL, "Let it go on when the caller hangs up"},
           {"tag", PARAM_TEXT, "A label of your own, which the list shows", .max = 1024})};
const struct operation exec_list_operation = {"exec_list", NULL, "List the running commands", PARAMS(REST_SANDBOX)};
const struct operation exec_attach_operation = {"exec_attach", NULL, "Stream a command's output from now on",
    PARAMS(COMMAND)};
const struct operation exec_stdin_operation = {"exec_stdin", NULL, "Give the body to a command as input",
    PARAMS(COMMAND, {"end", PARAM_BOOL, "Then close its input"})};
const struct operation exec_signal_operation = {"exec_signal", NULL, "Signal a command's process group",
    PARAMS(COMMAND, {"signal", PARAM_INTEGER, "The signal's number", PARAM_REQUIRED, .min = 1, .max = 64})};
const struct operation exec_resize_operation = {"exec_resize", NULL, "Resize a command's terminal",
    PARAMS(COMMAND, SIZE(PARAM_REQUIRED))};
// clang-format on

static void write_line(struct stream *body, json_t *stolen)
{
    AUTO_JSON json_t *value = stolen;
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    stream_write_two(body, text, strlen(text), "\n", 1);
}

static struct stream *begin(struct exchange *exchange, json_t *command)
{
    struct http_head head = reply_head(200, EXEC_LINES);
    struct stream *body = exchange_begin(exchange, &head);
    http_head_clear(&head);
    write_line(body, json_incref(command));
    return body;
}

static void write_output(struct stream *body, const char *source, const char *base64)
{
    AUTO_FREE char *line = xasprintf("{\"%s\":\"%s\"}\n", source, base64);
    stream_write_text(body, line);
}

/* The result is the guest's word, so only what a result may hold is passed on. */
static json_t *tidy_result(const json_t *result)
{
    RECORD_FROM(guest_exit, end, result);
    struct error err;
    if (end.error)
        error_from_json(&err, end.error);
    AUTO_JSON json_t *error = end.error = end.error ? error_to_json(&err) : NULL;
    return record_write(&guest_exit_record, &end);
}

static void write_end(struct stream *body, json_t *result, const struct error *err)
{
    write_line(body, err ? json_pack("{s:o}", "error", error_to_json(err)) : tidy_result(result));
}

static void write_keep_alive(struct stream *body)
{
    write_line(body, json_object());
}

static const struct command_format lines = {reply_error,      begin,   write_output, write_end,
                                            write_keep_alive, "stdout"};

int exec_prepare_start(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_command_start, start, arguments);
    json_t *command = json_object_get(arguments, "command");
    if (!command == !start.argv)
        return fail(err, ERR_INVALID_ARGUMENT, "exec needs either \"argv\" or \"command\"");
    if (!start.tty && (start.rows || start.columns))
        return fail(err, ERR_INVALID_ARGUMENT, "\"rows\" and \"columns\" need \"tty\"");
    if (command)
        json_object_update_new(arguments,
                               json_pack("{s:b, s:[s, s, O]}", "shell", true, "argv", "-c", "--", command));
    json_object_del(arguments, "command");
    return 0;
}

void exec_follow(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    command_follow(exchange, keeper, request, &lines, KEEP_ALIVE_MS);
}

static void answer(struct exchange *exchange, json_t *result, const struct error *err)
{
    reply_result(exchange, json_object_get(result, "commands") ?: result, err);
}

void exec_call(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    command_call(exchange, keeper, request, answer);
}

void exec_stdin(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    command_give(exchange, keeper, request, NULL, answer);
}
