/* Commands over REST, with their output as lines of JSON. */
#include "host/server/core/commands.h"
#include "host/server/core/reply.h"
#include "host/server/rest/rest.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/protocol/guest.h"

enum {
    KEEP_ALIVE_MS = 30000, /* proxies commonly give up on a response after a minute of silence */
    /* A client's hanging up cannot be seen behind a body that we have not read, so that wait has a deadline.
     */
    UNREAD_MS = 10 * 60 * 1000,
};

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

static void answer_input(struct exchange *exchange, json_t *result, const struct error *err)
{
    reply_result(exchange, result,
                 err && err->code == ERR_TIMEOUT
                     ? FAILURE(ERR_TIMEOUT, "the command read none of its input for %d s", UNREAD_MS / 1000)
                     : err);
}

void exec_stdin(struct exchange *exchange, struct mux *keeper, json_t *request)
{
    command_upload(exchange, keeper, request, UNREAD_MS, answer_input);
}
