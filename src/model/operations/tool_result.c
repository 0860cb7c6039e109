#include "model/operations/tool_result.h"

#include <string.h>

enum {
    MARKS_SIZE = 200, /* for what is added to say so */
    STRING_MAX = 500, /* of each in a list that is too long */
};

static size_t size_of(const json_t *value)
{
    return json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
}

/* Cuts between characters. */
static json_t *beginning(const char *text, size_t length)
{
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    return json_textn(text, length);
}

/* A part of a value would pass for the whole, so it becomes text. */
static void fit_value(json_t *result, const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_object_del(result, "value");
    size_t rest = size_of(result) + MARKS_SIZE, room = rest < TOOL_RESULT_MAX ? TOOL_RESULT_MAX - rest : 0;
    json_object_update_new(result,
                           json_pack("{sb sI ss so}", "truncated", true, "size", (json_int_t)strlen(text),
                                     "detail", "this is the start of the value's JSON: ask for a part of it",
                                     "text", beginning(text, strnlen(text, room))));
}

static json_t *shortened(const json_t *item)
{
    json_t *copy = json_deep_copy(item), *member;
    const char *key;
    json_object_foreach(copy, key, member)
        if (json_string_length(member) > STRING_MAX) {
            AUTO_JSON json_t *start = beginning(json_string_value(member), STRING_MAX);
            json_object_set_new(copy, key, json_pack("s+", json_string_value(start), "…"));
        }
    return copy;
}

/* Keeps the latest, and the active tab. */
static void fit_list(json_t *result, const char *name, bool shorten)
{
    AUTO_JSON json_t *all = json_incref(json_object_get(result, name));
    if (!json_is_array(all) || size_of(result) <= TOOL_RESULT_MAX)
        return;
    json_t *kept = json_array();
    json_object_set_new(result, name, kept);
    size_t size = size_of(result) + MARKS_SIZE;
    for (size_t i = 0; i < json_array_size(all); i++)
        if (json_get_bool(json_array_get(all, i), "active")) {
            AUTO_JSON json_t *active = shortened(json_array_get(all, i));
            size += size_of(active);
        }
    for (size_t i = json_array_size(all); i-- > 0;) {
        json_t *given = json_array_get(all, i);
        AUTO_JSON json_t *item = shorten ? shortened(given) : json_incref(given);
        if (json_get_bool(item, "active") || (size += size_of(item) + 1) <= TOOL_RESULT_MAX)
            json_array_insert(kept, 0, item);
    }
    json_int_t dropped = (json_int_t)(json_array_size(all) - json_array_size(kept));
    json_object_update_new(result, json_pack("{sb sI}", "truncated", true, "dropped",
                                             json_get_integer(result, "dropped", 0) + dropped));
}

void tool_result_fit(json_t *result)
{
    static const struct {
        const char *name;
        bool shorten;
    } lists[] = {{"messages", false}, {"downloads", true}, {"tabs", true}};
    AUTO_JSON json_t *image = json_incref(json_object_get(result, "image")); /* which travels by itself */
    json_object_del(result, "image");
    const json_t *value = json_object_get(result, "value");
    if (value && size_of(result) > TOOL_RESULT_MAX)
        fit_value(result, value);
    FOR_EACH(list, lists)
        fit_list(result, list->name, list->shorten);
    if (image)
        json_object_set(result, "image", image);
}
