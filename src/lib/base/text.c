#include "lib/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <strings.h>
#include <sys/wait.h>

const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool path_is_within(const char *path, const char *folder)
{
    const char *rest = after_prefix(path, folder);
    return rest && (!*rest || *rest == '/' || streq(folder, "/"));
}

char *path_parent(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    return xstrdup(dirname(copy));
}

const char *getenv_nonempty(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *text_lower(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

size_t utf8_decode(const char *bytes, size_t length, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (length == 0)
        return 0;
    uint32_t value = (unsigned char)bytes[0];
    size_t size = value < 0x80 ? 1 : value < 0xc0 ? 0 : value < 0xe0 ? 2 : value < 0xf0 ? 3 : 4;
    if (size == 0 || size > length || value >= 0xf8)
        return 0;
    if (size > 1)
        value &= 0xffU >> (size + 1);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *character = value;
    return size;
}

void utf8_append(struct buf *out, uint32_t character)
{
    static const unsigned char lead[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        bytes[i] = 0x80 | (character & 0x3f);
    bytes[0] = lead[size] | character;
    buf_append(out, bytes, size);
}

static bool is_control(uint32_t character)
{
    bool reorders_text =
        (character >= 0x202a && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
    return (character < 0x20 && character != '\n' && character != '\t') ||
           (character >= 0x7f && character < 0xa0) || reorders_text;
}

void shell_append_word(struct buf *command, const char *word)
{
    buf_append_text(command, "'");
    for (; *word; word++)
        buf_printf(command, *word == '\'' ? "%c\\''" : "%c", *word);
    buf_append_text(command, "' ");
}

char *text_printable(const char *text)
{
    struct buf out = {0};
    for (size_t left = strlen(text); left > 0;) {
        uint32_t character;
        size_t size = utf8_decode(text, left, &character);
        if (size > 0 && !is_control(character)) {
            buf_append(&out, text, size);
        } else {
            buf_printf(&out, "\\x%02x", (unsigned char)*text);
            size = 1;
        }
        text += size;
        left -= size;
    }
    return buf_take(&out);
}

int parse_integer(const char *text, int64_t min, int64_t max, int64_t *value, struct error *err)
{
    const char *digits = text + (*text == '-');
    errno = 0;
    long long number = strtoll(text, NULL, 10);
    if (!*digits || digits[strspn(digits, "0123456789")] || errno || number < min || number > max)
        return fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not a whole number from %" PRId64 " to %" PRId64,
                    text, min, max);
    *value = number;
    return 0;
}

static double unit_milliseconds(const char *name, size_t length)
{
    static const struct {
        const char *name;
        double milliseconds;
    } units[] = {{"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}, {"d", 864e5}};
    FOR_EACH(unit, units)
        if (strlen(unit->name) == length && strncasecmp(name, unit->name, length) == 0)
            return unit->milliseconds;
    return 0;
}

int parse_duration(const char *text, int64_t *milliseconds, struct error *err)
{
    double total = 0;
    for (const char *at = text; *at;) {
        size_t digits = strspn(at, "0123456789.");
        size_t letters = strcspn(at + digits, "0123456789.");
        char *end;
        double number = strtod(at, &end);
        double unit = at == text && letters == 0 ? 1e3 : unit_milliseconds(at + digits, letters);
        if (digits == 0 || end != at + digits || unit == 0) {
            total = 0;
            break;
        }
        total += number * unit;
        at += digits + letters;
    }
    if (total < 1 || total > 366 * 864e5) {
        fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not a duration from 1 ms to a year", text);
        return error_hint(err, "write it like 500ms, 30s, 5m, 1h30m or 7d");
    }
    *milliseconds = (int64_t)(total * 2 + 1) / 2; /* rounded: 1.001 * 1000 falls just short of 1001 */
    return 0;
}

char *describe_wait_status(int status)
{
    if (!WIFSIGNALED(status))
        return xasprintf("exited with status %d", WEXITSTATUS(status));
    const char *name = sigabbrev_np(WTERMSIG(status));
    return name ? xasprintf("was killed by SIG%s", name)
                : xasprintf("was killed by signal %d", WTERMSIG(status));
}
