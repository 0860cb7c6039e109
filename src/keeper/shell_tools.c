#include "keeper/shell_tools.h"

#include "api/client.h"
#include "api/operations.h"
#include "base/base64.h"
#include "base/text.h"
#include "keeper/exchange.h"

enum {
    OUTPUT_END_SIZE = 16 << 10, /* kept from each end of stdout and of stderr */
    ENDING_MS = 15000,          /* for the guest to end a command that has timed out */
    FILE_MS = 60000,
};

static json_t *with_defaults(const char *tool, const json_t *arguments)
{
    return params_select(operation_find(tool)->params, arguments, true);
}

static json_t *conclude_command(const json_t *arguments, json_t *answer, const struct ends output[],
                                struct error *err)
{
    if (json_object_get(answer, "error")) { /* the shell itself could not be run */
        error_from_json(err, json_object_get(answer, "error"));
        return NULL;
    }
    json_t *result = json_pack("{s:I}", "exit_code", (json_int_t)json_get_integer(answer, "exit_code", -1));
    static const char *const flags[] = {"timed_out", "out_of_memory"};
    FOR_EACH(flag, flags)
        if (json_get_bool(answer, *flag))
            json_object_set_new(result, *flag, json_true());
    const struct ends *out = &output[LANE_MAIN], *errors = &output[LANE_STDERR];
    json_object_update_new(result,
                           json_pack("{s:o, s:o}", "stdout", ends_text(out), "stderr", ends_text(errors)));
    if (ends_have_gap(out) || ends_have_gap(errors))
        json_object_update_new(result,
                               json_pack("{s:b, s:I, s:I}", "truncated", true, "stdout_size",
                                         (json_int_t)out->total, "stderr_size", (json_int_t)errors->total));
    return result;
}

void tool_shell_exec(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    AUTO_JSON json_t *all = with_defaults("shell_exec", arguments);
    const json_t *input = json_object_get(all, "stdin");
    int64_t timeout_ms = json_get_integer(all, "timeout_ms", 0);
    json_t *request =
        json_pack("{s:s, s:b, s:[s, s, O], s:O*, s:O*, s:I}", "op", "exec", "shell", true, "argv", "-c", "--",
                  json_object_get(all, "command"), "cwd", json_object_get(all, "cwd"), "env",
                  json_object_get(all, "env"), "timeout_ms", (json_int_t)timeout_ms);
    exchange_start(keeper, client,
                   &(struct exchange_plan){.request = request,
                                           .input = json_string_value(input),
                                           .input_length = json_string_length(input),
                                           .head_max = OUTPUT_END_SIZE,
                                           .tail_max = OUTPUT_END_SIZE,
                                           .timeout_ms = timeout_ms + ENDING_MS,
                                           .conclude = conclude_command});
}

static bool wants_base64(const json_t *arguments)
{
    return streq(json_get_string(arguments, "encoding", ""), "base64");
}

static json_t *encode_base64(const char *bytes, size_t length)
{
    AUTO_BUF struct buf text = {0};
    base64_append_encoded(&text, bytes, length);
    return json_stringn_nocheck(buf_text(&text), text.length);
}

static json_t *conclude_read(const json_t *arguments, json_t *answer, const struct ends output[],
                             struct error *err)
{
    const char *bytes = buf_text(&output[LANE_MAIN].head), *path = json_get_string(answer, "path", "");
    size_t length = output[LANE_MAIN].head.length;
    json_int_t offset = json_get_integer(arguments, "offset", 0), size = json_get_integer(answer, "size", -1);
    bool more = json_get_bool(answer, "more");
    json_t *content;
    if (wants_base64(arguments)) {
        content = encode_base64(bytes, length);
    } else {
        if (more)
            length = whole_characters(bytes, length) ?: length;
        content = memchr(bytes, '\0', length) ? NULL : json_stringn(bytes, length);
    }
    if (!content) {
        fail(err, ERR_INVALID_ARGUMENT, "encoding: %s is not UTF-8 text%s", path,
             offset > 0 ? ", or the offset is inside a character" : "");
        error_hint(err, "read it with \"encoding\": \"base64\"");
        return NULL;
    }
    return json_pack("{s:o, s:o*, s:b, s:o*, s:o}", "path", json_text(path), "size",
                     size < 0 ? NULL : json_integer(size), "truncated", more, "next_offset",
                     more ? json_integer(offset + (json_int_t)length) : NULL, "content", content);
}

void tool_file_read(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    AUTO_JSON json_t *all = with_defaults("file_read", arguments);
    exchange_start(keeper, client,
                   &(struct exchange_plan){.request = client_request("file_read", all),
                                           .arguments = all,
                                           .head_max = (size_t)json_get_integer(all, "limit", 0),
                                           .timeout_ms = FILE_MS,
                                           .conclude = conclude_read});
}

static json_t *pass_answer(const json_t *arguments, json_t *answer, const struct ends output[],
                           struct error *err)
{
    return json_incref(answer);
}

void tool_file_write(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    const json_t *content = json_object_get(arguments, "content");
    struct exchange_plan plan = {.input = json_string_value(content),
                                 .input_length = json_string_length(content),
                                 .timeout_ms = FILE_MS,
                                 .conclude = pass_answer};
    AUTO_BUF struct buf decoded = {0};
    if (wants_base64(arguments)) {
        struct error err;
        if (!base64_append_decoded(&decoded, plan.input, plan.input_length)) {
            fail(&err, ERR_INVALID_ARGUMENT, "content: expected base64, with its padding");
            channel_fail(client, &err);
            return;
        }
        plan.input = decoded.data;
        plan.input_length = decoded.length;
    }
    plan.request = json_pack("{s:s, s:O, s:I}", "op", "file_write", "path",
                             json_object_get(arguments, "path"), "size", (json_int_t)plan.input_length);
    exchange_start(keeper, client, &plan);
}

void tool_file_list(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    exchange_start(keeper, client,
                   &(struct exchange_plan){.request = client_request("file_list", arguments),
                                           .timeout_ms = FILE_MS,
                                           .conclude = pass_answer});
}
