/* Translates to a POSIX extended expression. regcomp() unrolls repetitions, so their size is counted first.
 */
#include "recipe/pattern.h"

#include "base/text.h"

#include <ctype.h>
#include <regex.h>
#include <sys/param.h>

enum {
    DEPTH_MAX = 8,
    UNROLLED_MAX = 1000,
};

static const char *class_of(char letter)
{
    return letter == 'd' ? "0-9" : letter == 'w' ? "[:alnum:]_" : letter == 's' ? "[:space:]" : NULL;
}

/* In POSIX a backslash is plain between brackets, but any character can be written as [.c.] there. */
static const char *copy_brackets(const char *at, struct buf *out)
{
    const char *first = at + 1 + (at[1] == '^');
    buf_append(out, at, (size_t)(first - at));
    for (at = first; *at != ']' || at == first; at++) {
        const char *named_end = after_prefix(at, "[:") ? strstr(at, ":]") : NULL;
        if (!*at)
            return NULL;
        if (named_end) {
            buf_append(out, at, (size_t)(named_end + 2 - at));
            at = named_end + 1;
        } else if (*at == '\\' && class_of(at[1])) {
            buf_append_text(out, class_of(*++at));
        } else if (*at == '\\' || *at == '[') {
            at += *at == '\\';
            if (!ispunct((unsigned char)*at))
                return NULL;
            buf_printf(out, "[.%c.]", *at);
        } else {
            buf_append(out, at, 1);
        }
    }
    buf_append_text(out, "]");
    return at + 1;
}

/* Each of these returns what follows, or NULL. */
static const char *copy_atom(const char *at, struct buf *out)
{
    if (*at == '[')
        return copy_brackets(at, out);
    if (*at != '\\') {
        buf_append(out, at, 1);
        return at + 1;
    }
    const char *class = class_of((char)tolower((unsigned char)at[1]));
    if (class)
        buf_printf(out, "[%s%s]", isupper((unsigned char)at[1]) ? "^" : "", class);
    else if (ispunct((unsigned char)at[1]))
        buf_printf(out, "[[.%c.]]", at[1]);
    else
        return NULL;
    return at + 2;
}

static const char *copy_repetition(const char *at, struct buf *out, size_t *copies)
{
    char *end = (char *)at;
    *copies = *at == '+' ? 2 : 1;
    if (*at == '{') {
        size_t least = strtoul(at + 1, &end, 10);
        size_t most = *end == ',' ? strtoul(end + 1, &end, 10) : least;
        if (*end != '}' || MAX(least, most) > UNROLLED_MAX)
            return NULL;
        *copies = MAX(least + 1, most);
    }
    buf_append(out, at, (size_t)(++end - at));
    return end + (*end == '?'); /* laziness changes nothing in a match of the whole */
}

static bool translate(const char *at, struct buf *out)
{
    size_t sizes[DEPTH_MAX + 1] = {0}, depth = 0, last = 0;
    while (at && *at && sizes[depth] <= UNROLLED_MAX) {
        if (*at == '(') {
            if (depth == DEPTH_MAX)
                return false;
            sizes[++depth] = 1;
            last = 0;
            buf_append_text(out, "(");
            at = after_prefix(at, "(?:") ?: at + 1;
        } else if (*at == ')') {
            if (depth == 0)
                return false;
            last = sizes[depth--];
            sizes[depth] += last;
            buf_append(out, at++, 1);
        } else if (strchr("*+?{", *at)) {
            size_t copies;
            at = last ? copy_repetition(at, out, &copies) : NULL;
            sizes[depth] += at ? last * (copies - 1) : 0;
            last = 0;
        } else {
            last = !strchr("|^$", *at);
            sizes[depth]++;
            at = copy_atom(at, out);
        }
    }
    return at && depth == 0 && sizes[0] <= UNROLLED_MAX;
}

int pattern_match(const char *pattern, const char *text, bool *matches, struct error *err)
{
    AUTO_BUF struct buf posix = {0};
    regex_t compiled;
    buf_append_text(&posix, "^(");
    bool translated = translate(pattern, &posix);
    buf_append_text(&posix, ")$");
    if (!translated || regcomp(&compiled, posix.data, REG_EXTENDED | REG_NOSUB) != 0) {
        fail(err, ERR_INVALID_ARGUMENT,
             "the pattern is malformed, too large, or has syntax that Hutch lacks");
        return error_hint(err, "use POSIX extended syntax, \\d, \\w, \\s and (?:...)");
    }
    *matches = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return 0;
}
