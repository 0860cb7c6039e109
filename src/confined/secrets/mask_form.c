#include "confined/secrets/mask_form.h"

#include "confined/secrets/escape.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <sys/param.h>

struct mask_form mask_form_make(const char *text, const char *replacement, enum mask_alphabet alphabet)
{
    struct mask_form form = {xstrdup(text), xstrdup(replacement), strlen(text), alphabet};
    char *next = form.introducers;
    for (const char *introducer = ESCAPE_INTRODUCERS; *introducer; introducer++)
        if (strchr(text, *introducer))
            *next++ = *introducer;
    for (enum reading reading = 0; reading < READING_COUNT; reading++)
        form.prints[reading] = fingerprint_make(text, reading);
    return form;
}

void mask_form_clear(struct mask_form *form)
{
    free(form->text);
    free(form->replacement);
}

bool mask_form_accepts(const struct mask_form *form, size_t index, uint32_t character)
{
    uint8_t wanted = (uint8_t)form->text[index];
    if (character == wanted || (wanted == ' ' && character == '+'))
        return true;
    if (form->alphabet == MASK_BASE64)
        return (wanted == '+' && character == '-') || (wanted == '/' && character == '_');
    return form->alphabet == MASK_ANY_CASE && (character ^ wanted) == 0x20 && isalpha(wanted);
}

/* How many of the form's bytes an escaped character stands for: one, its UTF-8, or none. */
static size_t bytes_spelled(const struct mask_form *form, size_t index, uint32_t character)
{
    uint32_t wanted;
    size_t size = utf8_decode(form->text + index, form->length - index, &wanted);
    return size > 1 && wanted == character ? size : mask_form_accepts(form, index, character);
}

static bool continues_line_break(uint32_t previous, uint32_t character)
{
    return (character == '\r' && !previous) || (character == '\n' && previous != '\n');
}

/*
 * Where the form has an introducer itself, "%25" is either that one byte or these three. It is read as an
 * escape for the introducer `escaped` alone, so that there is no need to go back.
 */
static ssize_t match_reading(const struct mask_form *form, const char *data, size_t length, char escaped)
{
    size_t at = 0;
    uint32_t line_break = 0;
    for (size_t index = 0; index < form->length;) {
        if (at == length)
            return MASK_PARTIAL;
        uint32_t character = (uint8_t)data[at];
        bool is_literal = mask_form_accepts(form, index, character);
        int size = is_literal && data[at] != escaped
                       ? 0
                       : escape_read(data + at, length - at, !is_literal, &character);
        if (size == ESCAPE_PARTIAL)
            return MASK_PARTIAL;
        size_t spelled = size > 0 ? bytes_spelled(form, index, character) : 0;
        if (spelled > 0 || is_literal) {
            at += spelled > 0 ? (size_t)size : 1;
            index += MAX(spelled, 1);
            line_break = 0;
            continue;
        }
        if (size == 0)
            character = (uint8_t)data[at];
        if (form->alphabet != MASK_BASE64 || index < (size > 0 ? 1 : MASK_UNBROKEN) ||
            !continues_line_break(line_break, character))
            return 0;
        line_break = character;
        at += MAX((size_t)size, 1);
    }
    return (ssize_t)at;
}

/* It ends with the last character's own byte, so that it serves both byte orders. */
static ssize_t match_wide(const struct mask_form *form, const char *data, size_t length, bool last)
{
    size_t step = form->gap + 1, size = (form->length - 1) * step + 1;
    for (size_t at = 0; at < size; at++) {
        if (at == length)
            return last ? 0 : MASK_PARTIAL;
        if (at % step ? data[at] != '\0' : !mask_form_accepts(form, at / step, (uint8_t)data[at]))
            return 0;
    }
    return (ssize_t)size;
}

ssize_t mask_form_match(const struct mask_form *form, const char *data, size_t length, bool last)
{
    if (form->gap)
        return match_wide(form, data, length, last);
    ssize_t longest = 0;
    for (const char *escaped = form->introducers;; escaped++) {
        ssize_t size = match_reading(form, data, length, *escaped);
        if (size == MASK_PARTIAL && !last)
            return MASK_PARTIAL;
        longest = MAX(longest, size);
        if (!*escaped)
            return longest;
    }
}
