#include "confined/keeper/commands/shell_tools.h"

#include "confined/keeper/commands/exchange.h"
#include "confined/keeper/commands/overdue.h"
#include "host/sandbox/client.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

#include <sys/param.h>

enum {
    OUTPUT_END_SIZE = 16 << 10, /* kept from each end of stdout and of stderr */
    FILE_MS = 60000,
    /* MCP clients pass 40,000 characters on whole, and cut what is longer. The envelope needs the rest. */
    RESULT_MAX = 39000,
};

static json_t *with_defaults(const char *tool, const json_t *arguments)
{
    return params_select(operation_find(tool)->params, arguments, true);
}

/* As MCP sends it: long texts are escaped once, and the others twice, as JSON within a text. */
static size_t size_as_sent(json_t *result)
{
    static const char *const texts[] = {"content", "stdout", "stderr"};
    AUTO_JSON json_t *rest = json_copy(result), *blocks = json_array();
    FOR_EACH(key, texts) {
        json_array_append(blocks, json_object_get(rest, *key));
        json_object_del(rest, *key);
    }
    AUTO_FREE char *facts = json_dumps(rest, JSON_COMPACT);
    json_array_append_new(blocks, json_string(facts));
    return json_dumpb(blocks, NULL, 0, JSON_COMPACT);
}

/* A result that holds `amount` of the bytes or entries in `source`. */
typedef json_t *result_fn(const void *source, size_t amount);

/* The result for as much of `amount` as fits in RESULT_MAX. NULL if `make` gives that. */
static json_t *make_to_fit(result_fn *make, const void *source, size_t amount)
{
    for (;;) {
        json_t *result = make(source, amount);
        size_t size = result ? size_as_sent(result) : 0;
        if (size <= RESULT_MAX || amount <= 1)
            return result;
        json_decref(result);
        amount = MAX(amount * (RESULT_MAX - RESULT_MAX / 50) / size, (size_t)1); /* in steps of 2% or more */
    }
}

struct outcome {
    const json_t *arguments;
    json_t *answer;
    const struct head_tail *output;
};

static json_t *command_result(const void *source, size_t end_size)
{
    static const char *const flags[] = {"timed_out", "out_of_memory"};
    static const char *const names[LANE_COUNT] = {"stdout", "stderr"};
    const struct outcome *outcome = source;
    json_t *result =
        json_pack("{s:I}", "exit_code", (json_int_t)json_get_integer(outcome->answer, "exit_code", -1));
    FOR_EACH(flag, flags)
        if (json_get_bool(outcome->answer, *flag))
            json_object_set_new(result, *flag, json_true());
    bool truncated = false;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        struct head_tail shorter = head_tail_shorten(&outcome->output[lane], end_size);
        json_object_set_new(result, names[lane], head_tail_text(&shorter));
        truncated |= head_tail_have_gap(&shorter);
        head_tail_clear(&shorter);
    }
    if (truncated)
        json_object_update_new(result, json_pack("{s:b, s:I, s:I}", "truncated", true, "stdout_size",
                                                 (json_int_t)outcome->output[LANE_MAIN].total, "stderr_size",
                                                 (json_int_t)outcome->output[LANE_STDERR].total));
    return result;
}

static json_t *conclude_command(const json_t *arguments, json_t *answer, const struct head_tail output[],
                                struct error *err)
{
    if (json_object_get(answer, "error")) { /* the shell itself could not be run */
        error_from_json(err, json_object_get(answer, "error"));
        return NULL;
    }
    return make_to_fit(command_result, &(struct outcome){arguments, answer, output}, OUTPUT_END_SIZE);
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
                                           .timeout_ms = timeout_ms + OVERDUE_MS,
                                           .is_command = true,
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

/* NULL if text was asked for, and the bytes are not that. */
static json_t *read_result(const void *source, size_t length)
{
    const struct outcome *outcome = source;
    const struct buf *read = &outcome->output[LANE_MAIN].head;
    const char *bytes = buf_text(read);
    json_int_t offset = json_get_integer(outcome->arguments, "offset", 0),
               size = json_get_integer(outcome->answer, "size", -1);
    bool more = json_get_bool(outcome->answer, "more") || length < read->length;
    json_t *content;
    if (wants_base64(outcome->arguments)) {
        content = encode_base64(bytes, length);
    } else {
        if (more)
            length = whole_characters(bytes, length) ?: length;
        content = memchr(bytes, '\0', length) ? NULL : json_stringn(bytes, length);
    }
    if (!content)
        return NULL;
    return json_pack("{s:o, s:o*, s:b, s:o*, s:o}", "path",
                     json_text(json_get_string(outcome->answer, "path", "")), "size",
                     size < 0 ? NULL : json_integer(size), "truncated", more, "next_offset",
                     more ? json_integer(offset + (json_int_t)length) : NULL, "content", content);
}

static json_t *conclude_read(const json_t *arguments, json_t *answer, const struct head_tail output[],
                             struct error *err)
{
    const struct outcome outcome = {arguments, answer, output};
    size_t length = output[LANE_MAIN].head.length;
    json_t *result = json_object_get(arguments, "limit") ? read_result(&outcome, length)
                                                         : make_to_fit(read_result, &outcome, length);
    if (!result) {
        fail(err, ERR_INVALID_ARGUMENT, "encoding: %s is not UTF-8 text%s",
             json_get_string(answer, "path", ""),
             json_get_integer(arguments, "offset", 0) > 0 ? ", or the offset is inside a character" : "");
        error_hint(err, "read it with \"encoding\": \"base64\"");
    }
    return result;
}

void tool_file_read(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    json_int_t limit = json_get_integer(arguments, "limit", RESULT_MAX);
    json_t *request = client_request("file_read", arguments);
    json_object_set_new(request, "limit", json_integer(limit));
    exchange_start(keeper, client,
                   &(struct exchange_plan){.request = request,
                                           .arguments = arguments,
                                           .head_max = (size_t)limit,
                                           .timeout_ms = FILE_MS,
                                           .conclude = conclude_read});
}

static json_t *pass_answer(const json_t *arguments, json_t *answer, const struct head_tail output[],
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

static json_t *list_result(const void *answer, size_t count)
{
    const json_t *all = json_object_get(answer, "entries");
    json_t *result = json_copy((json_t *)answer), *entries = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(entries, json_array_get(all, i));
    json_object_set_new(result, "entries", entries);
    if (count < json_array_size(all))
        json_object_set_new(result, "truncated", json_true());
    if (json_get_bool(result, "truncated"))
        json_object_set(result, "next_after", json_object_get(json_array_get(all, count - 1), "name"));
    return result;
}

static json_t *conclude_list(const json_t *arguments, json_t *answer, const struct head_tail output[],
                             struct error *err)
{
    return make_to_fit(list_result, answer, json_array_size(json_object_get(answer, "entries")));
}

void tool_file_list(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    exchange_start(keeper, client,
                   &(struct exchange_plan){.request = client_request("file_list", arguments),
                                           .timeout_ms = FILE_MS,
                                           .conclude = conclude_list});
}
