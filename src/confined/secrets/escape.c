#include "confined/secrets/escape.h"

#include "lib/base/mem.h"

#include <ctype.h>

enum {
    BACKSLASHES_MAX = 7, /* JSON in JSON in JSON */
    DIGITS_MAX = 7
};

/* Those that common encoders write. Any character can also be given by its number. */
static const struct entity {
    const char *name;
    char character;
} entities[] = {
    {"amp;", '&'},    {"lt;", '<'},     {"gt;", '>'},     {"quot;", '"'},   {"apos;", '\''},
    {"sol;", '/'},    {"plus;", '+'},   {"equals;", '='}, {"colon;", ':'},  {"lowbar;", '_'},
    {"period;", '.'}, {"commat;", '@'}, {"num;", '#'},    {"percnt;", '%'}, {"bsol;", '\\'},
};

struct cursor {
    const char *at, *end;
    bool starved; /* a choice depended on a byte that has yet to come */
};

static int peek(struct cursor *cursor)
{
    cursor->starved |= cursor->at == cursor->end;
    return cursor->at == cursor->end ? 0 : (uint8_t)*cursor->at;
}

static bool take_text(struct cursor *cursor, const char *text)
{
    const char *start = cursor->at;
    for (; *text && peek(cursor) == *text; text++)
        cursor->at++;
    if (*text)
        cursor->at = start;
    return !*text;
}

static bool take_number(struct cursor *cursor, unsigned base, int fewest, int most, uint32_t *number)
{
    int count = 0;
    for (*number = 0; count < most && (base == 16 ? isxdigit(peek(cursor)) : isdigit(peek(cursor)));
         count++) {
        int digit = tolower((uint8_t)*cursor->at++);
        *number = *number * base + (uint32_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return count >= fewest;
}

static bool take_backslashes(struct cursor *cursor, int most)
{
    int count = 0;
    while (count < most && take_text(cursor, "\\"))
        count++;
    return count > 0;
}

static bool read_utf16(struct cursor *cursor, uint32_t *character)
{
    uint32_t low;
    if (!take_number(cursor, 16, 4, 4, character))
        return false;
    if (*character >> 10 != 0xd800 >> 10)
        return true;
    if (!take_backslashes(cursor, BACKSLASHES_MAX) || !take_text(cursor, "u") ||
        !take_number(cursor, 16, 4, 4, &low))
        return false;
    *character = 0x10000 + ((*character & 0x3ff) << 10 | (low & 0x3ff));
    return true;
}

static bool read_backslashed(struct cursor *cursor, bool nested, uint32_t *character)
{
    if (nested)
        take_backslashes(cursor, BACKSLASHES_MAX - 1);
    if (take_text(cursor, "u"))
        return read_utf16(cursor, character);
    if (take_text(cursor, "x"))
        return take_number(cursor, 16, 2, 2, character);
    int next = peek(cursor);
    if (next != 'n' && next != 'r' && next != ' ' && !ispunct(next))
        return false;
    *character = next == 'n' ? '\n' : next == 'r' ? '\r' : (uint32_t)next;
    cursor->at++;
    return true;
}

static bool read_entity(struct cursor *cursor, bool nested, uint32_t *character)
{
    if (nested)
        take_text(cursor, "amp;");
    if (take_text(cursor, "#")) {
        unsigned base = take_text(cursor, "x") || take_text(cursor, "X") ? 16 : 10;
        return take_number(cursor, base, 1, DIGITS_MAX, character) && take_text(cursor, ";");
    }
    FOR_EACH(entity, entities) {
        *character = (uint32_t)entity->character;
        if (take_text(cursor, entity->name))
            return true;
    }
    return false;
}

static bool read_any(struct cursor *cursor, bool nested, uint32_t *character)
{
    uint8_t first = (uint8_t)*cursor->at++;
    if (first == '\\')
        return read_backslashed(cursor, nested, character);
    if (first == '&')
        return read_entity(cursor, nested, character);
    if (first == '%') {
        if (nested)
            take_text(cursor, "25");
        return take_number(cursor, 16, 2, 2, character);
    }
    if (peek(cursor) >> 6 != 2)
        return false;
    *character = (first & 3U) << 6 | (*cursor->at++ & 0x3fU);
    return true;
}

int escape_read(const char *text, size_t length, bool nested, uint32_t *character)
{
    struct cursor cursor = {text, text + length};
    if (length == 0 || !escape_may_begin((uint8_t)*text))
        return 0;
    bool found = read_any(&cursor, nested, character);
    return cursor.starved ? ESCAPE_PARTIAL : found ? (int)(cursor.at - text) : 0;
}
