#include "confined/keeper/commands/command.h"
#include "confined/keeper/commands/operations.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/protocol/guest_files.h"

#include <sys/param.h>

enum {
    OUTPUT_END_SIZE = 16 << 10, /* kept from each end of stdout and of stderr */
    FILE_MS = 60000,
    /* MCP clients pass 40,000 characters on whole, and cut what is longer. The envelope needs the rest. */
    RESULT_MAX = 39000,
};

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

/* A result that holds `amount` of the bytes or entries that the command gave. */
typedef json_t *result_fn(const struct command *command, size_t amount);

/* The result for as much of `amount` as fits in RESULT_MAX. NULL if `make` gives that. */
static json_t *make_to_fit(result_fn *make, const struct command *command, size_t amount)
{
    for (;;) {
        json_t *result = make(command, amount);
        size_t size = result ? size_as_sent(result) : 0;
        if (size <= RESULT_MAX || amount <= 1)
            return result;
        json_decref(result);
        amount = MAX(amount * (RESULT_MAX - RESULT_MAX / 50) / size, (size_t)1); /* in steps of 2% or more */
    }
}

static json_t *command_result(const struct command *command, size_t end_size)
{
    static const char *const names[LANE_COUNT] = {"stdout", "stderr"};
    const struct head_tail *output = command->output;
    RECORD_FROM(guest_exit, status, command->result);
    json_t *result = RECORD_JSON(guest_exit, .exit_code = status.exit_code, .timed_out = status.timed_out,
                                 .out_of_memory = status.out_of_memory);
    bool truncated = false;
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        struct head_tail shorter = head_tail_shorten(&output[lane], end_size);
        json_object_set_new(result, names[lane], head_tail_text(&shorter));
        truncated |= head_tail_have_gap(&shorter);
        head_tail_clear(&shorter);
    }
    if (truncated)
        json_object_update_new(result, json_pack("{s:b, s:I, s:I}", "truncated", true, "stdout_size",
                                                 (json_int_t)output[LANE_MAIN].total, "stderr_size",
                                                 (json_int_t)output[LANE_STDERR].total));
    return result;
}

static json_t *conclude_command(const struct command *command, struct error *err)
{
    RECORD_FROM(guest_exit, status, command->result);
    if (!status.error)
        return make_to_fit(command_result, command, OUTPUT_END_SIZE);
    error_from_json(err, status.error); /* the shell itself could not be run */
    return NULL;
}

void tool_shell_exec(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(args_shell_exec, args, arguments);
    RECORD_FROM(guest_program, program, arguments); /* whose texts may carry any bytes */
    AUTO_FREE char *script = json_to_bytes(json_object_get(arguments, "command"));
    json_t *request = GUEST_REQUEST(exec, .shell = true, .argv = (const char *[]){"-c", "--", script, NULL},
                                    .cwd = program.cwd, .env = program.env, .timeout_ms = args.timeout_ms);
    command_start(keeper, &(struct command_plan){request, args.timeout_ms, .client = client,
                                                 .conclude = conclude_command,
                                                 .input = json_string_value(args.stdin_data),
                                                 .input_length = json_string_length(args.stdin_data),
                                                 .head_max = OUTPUT_END_SIZE, .tail_max = OUTPUT_END_SIZE});
}

/* NULL if text was asked for, and the bytes are not that. */
static json_t *read_result(const struct command *command, size_t length)
{
    RECORD_FROM(args_file_read, args, command->plan.arguments);
    RECORD_FROM(guest_file_part, part, command->result);
    const struct buf *read = &command->output[LANE_MAIN].head;
    const char *bytes = buf_text(read);
    bool more = part.more || length < read->length;
    json_t *content;
    if (streq(args.encoding, "base64")) {
        AUTO_BUF struct buf text = {0};
        base64_append_encoded(&text, bytes, length);
        content = json_stringn_nocheck(buf_text(&text), text.length);
    } else {
        if (more)
            length = whole_characters(bytes, length) ?: length;
        content = memchr(bytes, '\0', length) ? NULL : json_stringn(bytes, length);
    }
    if (!content)
        return NULL;
    return json_pack("{s:o, s:o*, s:b, s:o*, s:o}", "path", json_bytes(part.path ?: ""), "size",
                     part.size < 0 ? NULL : json_integer(part.size), "truncated", more, "next_offset",
                     more ? json_integer(MAX(args.offset, 0) + (json_int_t)length) : NULL, "content",
                     content);
}

static json_t *conclude_read(const struct command *command, struct error *err)
{
    RECORD_FROM(args_file_read, args, command->plan.arguments);
    RECORD_FROM(guest_file_part, part, command->result);
    size_t length = command->output[LANE_MAIN].head.length;
    json_t *result = args.limit ? read_result(command, length) : make_to_fit(read_result, command, length);
    if (!result) {
        fail(err, ERR_INVALID_ARGUMENT, "encoding: %s is not UTF-8 text%s", part.path ?: "",
             args.offset > 0 ? ", or the offset is inside a character" : "");
        error_hint(err, "read it with \"encoding\": \"base64\"");
    }
    return result;
}

void tool_file_read(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(guest_file, file, arguments);
    file.limit = file.limit ?: RESULT_MAX;
    json_t *request = guest_request("file_read", record_write(&guest_file_record, &file));
    command_start(keeper, &(struct command_plan){request, .deadline_ms = FILE_MS, .client = client,
                                                 .conclude = conclude_read, .arguments = arguments,
                                                 .head_max = (size_t)file.limit});
}

static json_t *conclude_write(const struct command *command, struct error *err)
{
    return json_incref(command->result);
}

void tool_file_write(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    RECORD_FROM(args_file_write, args, arguments);
    RECORD_FROM(guest_file, file, arguments);
    struct command_plan plan = {.deadline_ms = FILE_MS,
                                .client = client,
                                .conclude = conclude_write,
                                .input = json_string_value(args.content),
                                .input_length = json_string_length(args.content)};
    AUTO_BUF struct buf decoded = {0};
    if (streq(args.encoding, "base64")) {
        if (!base64_append_decoded(&decoded, plan.input, plan.input_length)) {
            channel_fail(client, FAILURE(ERR_INVALID_ARGUMENT, "content: expected base64, with its padding"));
            return;
        }
        plan.input = decoded.data;
        plan.input_length = decoded.length;
    }
    plan.request = GUEST_FILE_REQUEST("file_write", .path = file.path, .size = (int64_t)plan.input_length);
    command_start(keeper, &plan);
}

static json_t *list_result(const struct command *command, size_t count)
{
    json_t *answer = command->result;
    const json_t *all = json_object_get(answer, "entries");
    json_t *result = json_copy(answer), *entries = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(entries, json_array_get(all, i));
    json_object_set_new(result, "entries", entries);
    if (count < json_array_size(all))
        json_object_set_new(result, "truncated", json_true());
    if (json_get_bool(result, "truncated"))
        json_object_set(result, "next_after", json_object_get(json_array_get(all, count - 1), "name"));
    return result;
}

static json_t *conclude_list(const struct command *command, struct error *err)
{
    return make_to_fit(list_result, command, json_array_size(json_object_get(command->result, "entries")));
}

void tool_file_list(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    command_start(keeper, &(struct command_plan){guest_request("file_list", json_copy(arguments)),
                                                 .deadline_ms = FILE_MS, .client = client,
                                                 .conclude = conclude_list});
}
