/*
 * A result becomes a block of JSON, then its long texts as they are, then its image. There is no
 * structuredContent: some clients give a model that in place of the blocks, with all the text escaped.
 */
#include "host/mcp/mcp.h"

#include "lib/base/buf.h"
#include "model/operations/operations.h"
#include "model/operations/tool_result.h"

static const struct {
    const char *member, *heading;
} long_texts[] = {
    {"text", ""},
    {"content", ""},
    {"stdout", "stdout:\n"},
    {"stderr", "stderr:\n"},
};

json_t *mcp_tool_list(void)
{
    json_t *list = json_array();
    for (const struct operation *tool = tools; tool->name; tool++)
        json_array_append_new(list, json_pack("{s:s, s:s, s:o, s:{s:b}}", "name", tool->name, "description",
                                              tool->summary, "inputSchema", schema_of_operation(tool),
                                              "annotations", "readOnlyHint", !!(tool->flags & OP_READ_ONLY)));
    return list;
}

static json_t *json_block(const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    return json_pack("{s:s, s:s}", "type", "text", "text", text);
}

static json_t *text_block(const char *heading, const json_t *string)
{
    AUTO_BUF struct buf text = {0};
    buf_append_text(&text, heading);
    buf_append(&text, json_string_value(string), json_string_length(string));
    return json_pack("{s:s, s:o}", "type", "text", "text", json_stringn_nocheck(text.data, text.length));
}

json_t *mcp_tool_result(json_t *result)
{
    AUTO_JSON json_t *rest = json_copy(result);
    tool_result_fit(rest);
    json_t *blocks = json_array();
    FOR_EACH(text, long_texts) {
        const json_t *string = json_object_get(rest, text->member);
        if (json_string_length(string) > 0) { /* model APIs refuse an empty block */
            json_array_append_new(blocks, text_block(text->heading, string));
            json_object_del(rest, text->member);
        }
    }
    json_t *image = json_object_get(result, "image"), *data = json_object_get(image, "data");
    if (json_is_string(data)) {
        json_array_append_new(blocks, json_pack("{s:s, s:O, s:s}", "type", "image", "data", data, "mimeType",
                                                json_get_string(image, "mime_type", "")));
        json_t *facts = json_copy(image);
        json_object_del(facts, "data");
        json_object_del(facts, "mime_type");
        json_object_set_new(rest, "image", facts);
    }
    json_array_insert_new(blocks, 0, json_block(rest));
    return json_pack("{s:o}", "content", blocks);
}

json_t *mcp_tool_error(const struct error *err)
{
    AUTO_JSON json_t *error = json_pack("{s:o}", "error", error_to_json(err));
    return json_pack("{s:[o], s:b}", "content", json_block(error), "isError", true);
}
