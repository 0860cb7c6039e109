#include "lib/base/foreign_json.h"

#include "lib/base/buf.h"

#include <ctype.h>
#include <string.h>

enum {
    ESCAPE_SIZE = 6, /* \uXXXX */
    SAFE_DIGITS = 18,
};

/* The UTF-16 unit of the \u escape at `at`, or -1. */
static long escaped_unit(const char *at, const char *end)
{
    if (end - at < ESCAPE_SIZE || at[0] != '\\' || at[1] != 'u')
        return -1;
    const char digits[] = {at[2], at[3], at[4], at[5], '\0'};
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static const char *string_end(const char *at, const char *end)
{
    for (at++; at < end; at++) {
        if (*at == '"')
            return at + 1;
        if (*at == '\\' && at + 1 < end)
            at++;
    }
    return end;
}

static const char *repair_string(struct buf *out, const char *at, const char *text_end)
{
    const char *end = string_end(at, text_end), *escape;
    bool is_key = end < text_end && *end == ':'; /* jansson takes no NUL in a key */
    while ((escape = memchr(at, '\\', end - at)) && escape + 1 < end) {
        long unit = escaped_unit(escape, end);
        bool is_surrogate = unit >= 0xD800 && unit <= 0xDFFF;
        const char *next = escape + (unit < 0 ? 2 : ESCAPE_SIZE);
        if (is_surrogate && unit < 0xDC00 && (escaped_unit(next, end) & ~0x3FFL) == 0xDC00) {
            next += ESCAPE_SIZE;
            buf_append(out, at, next - at);
        } else if (is_surrogate || (unit == 0 && is_key)) {
            buf_append(out, at, escape - at);
            buf_append_text(out, "\\ufffd");
        } else {
            buf_append(out, at, next - at);
        }
        at = next;
    }
    buf_append(out, at, end - at);
    return end;
}

static const char *repair_number(struct buf *out, const char *start, const char *end)
{
    const char *at = start;
    bool is_integer = true;
    for (; at < end && *at && strchr("0123456789.eE+-", *at); at++)
        is_integer = is_integer && isdigit((unsigned char)*at);
    buf_append(out, start, at - start);
    if (is_integer && at - start > SAFE_DIGITS)
        buf_append_text(out, ".0");
    return at;
}

bool json_has_too_many_values(const char *text, size_t length)
{
    return length >= FOREIGN_VALUES_MAX && json_count_values(text, length) > FOREIGN_VALUES_MAX;
}

json_t *json_load_foreign(const char *text, size_t length)
{
    json_t *json = json_loadb(text, length, JSON_ALLOW_NUL, NULL);
    if (json)
        return json;
    AUTO_BUF struct buf repaired = {0};
    for (const char *at = text, *end = text + length; at < end;) {
        if (*at == '"')
            at = repair_string(&repaired, at, end);
        else if (isdigit((unsigned char)*at))
            at = repair_number(&repaired, at, end);
        else
            buf_append(&repaired, at++, 1);
    }
    return json_loadb(buf_text(&repaired), repaired.length, JSON_ALLOW_NUL, NULL);
}
