#include "confined/tools/browser/console.h"

#include "lib/base/text.h"

enum {
    TEXT_MAX = 2000,
    URL_MAX = 500,
    WORD_MAX = 30,
};

static const struct {
    const char *type, *level;
} levels[] = {
    {"error", "error"}, {"assert", "error"}, {"warning", "warning"},
    {"info", "info"},   {"debug", "debug"},  {"verbose", "debug"},
};

static json_t *cut(const char *text, size_t limit)
{
    if (strnlen(text, limit + 1) <= limit)
        return json_text(text);
    while (limit > 0 && (text[limit] & 0xc0) == 0x80)
        limit--;
    AUTO_FREE char *shorter = xasprintf("%.*s…", (int)limit, text);
    return json_text(shorter);
}

/* `place` has "url" and "lineNumber", or lacks them. */
static json_t *message(const char *type, const char *source, const char *text, const json_t *place)
{
    const char *level = "log", *url = json_get_string(place, "url", "");
    FOR_EACH(each, levels)
        if (streq(type, each->type))
            level = each->level;
    int64_t line = json_get_integer(place, "lineNumber", -1);
    return json_pack("{ss so so so* so*}", "level", level, "source", cut(source, WORD_MAX), "text",
                     cut(text, TEXT_MAX), "url", *url ? cut(url, URL_MAX) : NULL, "line",
                     *url && line >= 0 && line < INT32_MAX ? json_integer(line + 1) : NULL);
}

/* Of a Runtime.RemoteObject. */
static const char *value_text(const json_t *remote)
{
    const json_t *value = json_object_get(remote, "value");
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (json_is_null(value))
        return "null";
    return json_string_value(value)
               ?: json_get_string(remote, "description", json_get_string(remote, "type", ""));
}

const char *exception_text(const json_t *details)
{
    const json_t *thrown = json_object_get(details, "exception");
    return thrown ? value_text(thrown) : json_get_string(details, "text", "");
}

static void append_value(struct buf *out, const json_t *remote)
{
    const json_t *preview = json_object_get(remote, "preview"), *property;
    const char *subtype = json_get_string(remote, "subtype", "");
    bool is_array = streq(subtype, "array");
    if (!preview || (*subtype && !is_array)) {
        const char *text = value_text(remote);
        buf_append(out, text, strnlen(text, TEXT_MAX + 1));
        return;
    }
    buf_append_text(out, is_array ? "[" : "{");
    size_t index;
    json_array_foreach(json_object_get(preview, "properties"), index, property) {
        buf_append_text(out, index ? ", " : "");
        if (!is_array)
            buf_printf(out, "%s: ", json_get_string(property, "name", ""));
        buf_append_text(out, value_text(property));
    }
    buf_printf(out, "%s%s", json_get_bool(preview, "overflow") ? ", …" : "", is_array ? "]" : "}");
}

/* Fills in %s and its like, and leaves out the styles of %c. Returns how many arguments that took. */
static size_t append_format(struct buf *out, const json_t *arguments)
{
    const char *format = json_get_string(json_array_get(arguments, 0), "value", NULL);
    if (!format)
        return 0;
    size_t used = 1;
    for (; *format && out->length <= TEXT_MAX; format++) {
        if (*format != '%' || !format[1] || !strchr("sdifoOc", format[1]) ||
            used == json_array_size(arguments))
            buf_append(out, format, 1);
        else if (*++format == 'c')
            used++;
        else
            append_value(out, json_array_get(arguments, used++));
    }
    return used;
}

json_t *console_message_from_call(const json_t *params)
{
    const json_t *arguments = json_object_get(params, "args");
    AUTO_BUF struct buf text = {0};
    for (size_t i = append_format(&text, arguments);
         i < json_array_size(arguments) && text.length <= TEXT_MAX; i++) {
        buf_append_text(&text, i ? " " : "");
        append_value(&text, json_array_get(arguments, i));
    }
    const json_t *frames = json_object_get(json_object_get(params, "stackTrace"), "callFrames");
    return message(json_get_string(params, "type", ""), "console", buf_text(&text),
                   json_array_get(frames, 0));
}

json_t *console_message_from_exception(const json_t *params)
{
    const json_t *details = json_object_get(params, "exceptionDetails");
    return message("error", "exception", exception_text(details), details);
}

json_t *console_message_from_log(const json_t *params)
{
    const json_t *entry = json_object_get(params, "entry");
    return message(json_get_string(entry, "level", ""), json_get_string(entry, "source", ""),
                   json_get_string(entry, "text", ""), entry);
}
