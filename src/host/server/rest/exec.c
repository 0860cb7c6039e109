/* Commands over REST, with their output as lines of JSON. */
#include "host/server/rest/exec.h"

#include "host/sandbox/client.h"
#include "host/server/core/commands.h"
#include "host/server/core/perform.h"
#include "host/server/core/reply.h"
#include "host/server/rest/rest.h"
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
    static const char *const flags[] = {"timed_out", "out_of_memory"};
    json_t *tidy = json_pack("{s:I}", "exit_code", (json_int_t)json_get_integer(result, "exit_code", -1));
    FOR_EACH(flag, flags)
        if (json_get_bool(result, *flag))
            json_object_set_new(tidy, *flag, json_true());
    if (json_is_integer(json_object_get(result, "signal")))
        json_object_set(tidy, "signal", json_object_get(result, "signal"));
    if (json_object_get(result, "error")) {
        struct error err;
        error_from_json(&err, json_object_get(result, "error"));
        json_object_set_new(tidy, "error", error_to_json(&err));
    }
    return tidy;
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

static json_t *request_for(const char *operation, json_t *arguments)
{
    json_t *request = client_request(operation, arguments);
    json_object_del(request, "name");
    return request;
}

static int check_start(const json_t *arguments, struct error *err)
{
    if (!json_object_get(arguments, "command") == !json_object_get(arguments, "argv"))
        return fail(err, ERR_INVALID_ARGUMENT, "exec needs either \"argv\" or \"command\"");
    if (!json_get_bool(arguments, "tty") &&
        (json_object_get(arguments, "rows") || json_object_get(arguments, "columns")))
        return fail(err, ERR_INVALID_ARGUMENT, "\"rows\" and \"columns\" need \"tty\"");
    return 0;
}

void exec_start(struct exchange *exchange, json_t *arguments)
{
    json_t *command = json_object_get(arguments, "command");
    struct error err;
    if (check_start(arguments, &err) < 0) {
        reply_error(exchange, &err);
        return;
    }
    struct mux *keeper = rest_connect(exchange, arguments);
    if (!keeper)
        return;
    json_t *request = request_for("command_start", arguments);
    if (command)
        json_object_update_new(request,
                               json_pack("{s:b, s:[s, s, O]}", "shell", true, "argv", "-c", "--", command));
    json_object_del(request, "command");
    command_follow(exchange, keeper, request, &lines, KEEP_ALIVE_MS);
}

void exec_attach(struct exchange *exchange, json_t *arguments)
{
    struct mux *keeper = rest_connect(exchange, arguments);
    if (keeper)
        command_follow(exchange, keeper, request_for("command_attach", arguments), &lines, KEEP_ALIVE_MS);
}

static void answer(struct exchange *exchange, json_t *result, const struct error *err)
{
    if (err)
        reply_error(exchange, err);
    else
        reply_json(exchange, 200, json_object_get(result, "commands") ?: result);
}

void exec_list(struct exchange *exchange, json_t *arguments)
{
    struct mux *keeper = rest_connect(exchange, arguments);
    if (keeper)
        command_call(exchange, keeper, request_for("command_list", arguments), answer);
}

void exec_stdin(struct exchange *exchange, json_t *arguments)
{
    struct mux *keeper = rest_connect(exchange, arguments);
    if (keeper)
        command_give(exchange, keeper, request_for("command_input", arguments), NULL, answer);
}

void exec_control(struct exchange *exchange, json_t *arguments)
{
    struct mux *keeper = rest_connect(exchange, arguments);
    if (keeper)
        command_call(exchange, keeper, request_for("command_control", arguments), answer);
}
