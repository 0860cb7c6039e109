#include "confined/gateway/cdp/cdp_command.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

enum {
    WORD_MAX = 128,
    ESCAPE_SIZE = 6
};

/* Just past the string that opens at `start`. */
static const char *string_end(const char *start, const char *end)
{
    for (const char *at = start + 1; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *before = at;
        while (before[-1] == '\\')
            before--;
        if ((at - before) % 2 == 0)
            return at + 1;
    }
    return end;
}

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n\v\f");
}

/* Decodes a short string of printable ASCII, which every name in the protocol is. */
static bool read_word(const char *start, const char *end, char word[WORD_MAX])
{
    size_t size = (size_t)(end - start);
    if (size < 2 || size > (size_t)WORD_MAX * ESCAPE_SIZE || *start != '"')
        return false;
    const char *text = start + 1;
    size_t length = size - 2;
    AUTO_JSON json_t *decoded = NULL;
    if (memchr(text, '\\', length)) {
        decoded = json_loadb(start, size, JSON_DECODE_ANY, NULL);
        text = json_string_value(decoded);
        length = json_string_length(decoded);
    }
    if (!text || length >= WORD_MAX)
        return false;
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~')
            return false;
    *(char *)mempcpy(word, text, length) = '\0';
    return true;
}

static bool read_member(struct cdp_command *command, const char *key, const char *value, const char *end)
{
    char *word = streq(key, "method") ? command->method : streq(key, "sessionId") ? command->session : NULL;
    if (word)
        return !*word && (*value != '"' || read_word(value, string_end(value, end), word));
    if (streq(key, "id")) {
        char *after;
        command->id = strtoll(value, &after, 10);
        command->has_id = after != value;
    }
    return true;
}

struct cdp_command cdp_command_scan(const char *text, size_t length)
{
    struct cdp_command command = {0};
    int64_t depth = 0;
    for (const char *at = text, *end = text + length; at < end;) {
        if (*at != '"') {
            /* Chromium takes comments, in which a quote would put us out of step with it. */
            command.unclear |= *at == '/';
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
            at++;
            continue;
        }
        const char *start = at;
        at = string_end(start, end);
        const char *colon = skip_space(at);
        char key[WORD_MAX];
        if (depth == 1 && *colon == ':')
            command.unclear |=
                !read_word(start, at, key) || !read_member(&command, key, skip_space(colon + 1), end);
    }
    return command;
}
