#include "lib/http/url.h"

#include "lib/base/text.h"

#include <ctype.h>

bool url_unescape(const char *text, struct buf *out)
{
    bool is_sound = true;
    for (bool is_escape; *text; text += is_escape ? 3 : 1) {
        is_escape = *text == '%' && isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
        is_sound &= is_escape || *text != '%';
        char byte = (char)(is_escape ? strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : *text);
        buf_append(out, &byte, 1);
    }
    return is_sound;
}

char *url_decode(const char *text, size_t length, bool in_query)
{
    AUTO_FREE char *copy = xstrndup(text, length);
    AUTO_BUF struct buf decoded = {0};
    for (char *plus = copy; in_query && (plus = strchr(plus, '+'));)
        *plus = ' ';
    bool is_sound = strlen(copy) == length && url_unescape(copy, &decoded);
    return is_sound && strlen(buf_text(&decoded)) == decoded.length ? buf_take(&decoded) : NULL;
}

json_t *url_query_pairs(const char *target)
{
    AUTO_JSON json_t *pairs = json_array();
    for (const char *at = strchrnul(target, '?'); *(at += strspn(at, "?&")); at += strcspn(at, "&")) {
        size_t name_length = strcspn(at, "=&");
        const char *rest = at + name_length + (at[name_length] == '=');
        AUTO_FREE char *name = url_decode(at, name_length, true);
        AUTO_FREE char *value = url_decode(rest, strcspn(rest, "&"), true);
        if (!name || !value)
            return NULL;
        json_array_append_new(pairs, json_pack("[o, o]", json_bytes(name), json_bytes(value)));
    }
    return TAKE(pairs);
}

char *url_query(const char *target, const char *name)
{
    AUTO_JSON json_t *pairs = url_query_pairs(target);
    size_t index;
    json_t *pair;
    json_array_foreach(pairs, index, pair)
        if (streq(json_string_value(json_array_get(pair, 0)), name))
            return json_to_bytes(json_array_get(pair, 1));
    return NULL;
}

json_t *url_match(const char *pattern, const char *target)
{
    AUTO_JSON json_t *values = json_object();
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *target++)
                return NULL;
            continue;
        }
        size_t name_length = strcspn(++pattern, "+}");
        size_t length = strcspn(target, pattern[name_length] == '+' ? "?" : "/?");
        AUTO_FREE char *value = url_decode(target, length, false);
        if (!value || !*value)
            return NULL;
        json_object_setn_new(values, pattern, name_length, json_bytes(value));
        pattern = strchr(pattern, '}') + 1;
        target += length;
    }
    return !*target || *target == '?' ? TAKE(values) : NULL;
}
