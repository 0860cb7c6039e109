/* hutch call and hutch tools. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/operations/operations.h"

#include <unistd.h>

static int read_arguments(const char *typed, json_t **arguments, struct error *err)
{
    AUTO_BUF struct buf piped = {0};
    bool from_stdin = typed && streq(typed, "-");
    if (from_stdin && read_all(STDIN_FILENO, "stdin", CLIENT_JSON_MAX / 2, &piped, err) < 0)
        return -1;
    const char *text = from_stdin ? skip_bom(buf_text(&piped)) : typed ?: "{}";
    size_t length = from_stdin ? piped.length - (size_t)(text - buf_text(&piped)) : strlen(text);
    json_error_t problem;
    *arguments = json_loadb(text, length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (*arguments)
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "the arguments are not JSON: %s, at line %d, column %d", problem.text,
         problem.line, problem.column);
    return error_hint(err, "write them like '{\"x\": 10, \"y\": 20}'");
}

int cli_call(json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *given = NULL;
    AUTO_JSON json_t *result = NULL;
    RECORD_FROM(args_call, args, arguments);
    const struct operation *tool = tool_operation(args.tool, err);
    if (!tool || read_arguments(args.arguments, &given, err) < 0 ||
        operation_validate(tool, given, err) < 0 ||
        client_ask(args.name, tool->name, given, tool_patience_ms(given), &result, err) < 0)
        return -1;
    return output_json(result);
}

static void print_tool(const struct operation *tool)
{
    output_colour(COLOUR_BOLD);
    output_text("%s", tool->name);
    output_colour(COLOUR_NONE);
    output_text(": %s\n", tool->summary);
    for (const struct param *param = tool->params; param->name; param++) {
        output_text("  %-13s%s", param->name, param->summary);
        if (param->choices)
            output_text(": %s", param->choices);
        if (param->fallback)
            output_text(" (default: %s)", param->fallback);
        output_text("%s\n", param->flags & PARAM_REQUIRED ? " (required)" : "");
    }
}

int cli_tools(json_t *arguments, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    RECORD_FROM(args_tools, args, arguments);
    if (args.name && site_read(&site, args.name, err) < 0)
        return -1;
    AUTO_JSON json_t *list = json_array();
    for (const struct operation *tool = tools; tool->name; tool++) {
        json_array_append_new(list, json_pack("{s:s, s:s, s:o}", "name", tool->name, "description",
                                              tool->summary, "input_schema", schema_of_operation(tool)));
        print_tool(tool);
    }
    return output_result(list);
}
