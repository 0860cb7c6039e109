#include "confined/secrets/fingerprint.h"

#include "confined/secrets/escape.h"
#include "lib/base/mem.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define BASE UINT64_C(0x9e3779b97f4a7c15)

/* Returns how many bytes it took. `character` stays if there is no escape after all. */
static size_t read_escape(const char *data, size_t length, uint32_t *character)
{
    uint32_t escaped;
    int size = escape_read(data, length, true, &escaped);
    if (size <= 0 && (size = escape_read(data, length, false, &escaped)) <= 0)
        return 1;
    *character = escaped;
    return (size_t)size;
}

struct letters letters_read(const char *data, size_t length, enum reading reading)
{
    struct letters letters = {0, length, xmalloc((length + 1) * sizeof(uint64_t)),
                              xmalloc((length + 1) * sizeof(size_t))};
    letters.hashes[0] = 0;
    for (size_t at = 0; at < length;) {
        uint32_t character = (uint8_t)data[at];
        bool may_be_escape = reading == READING_UNESCAPED && escape_may_begin((uint8_t)character);
        size_t size = may_be_escape ? read_escape(data + at, length - at, &character) : 1;
        letters.starts[letters.count] = at;
        letters.hashes[letters.count + 1] = letters.hashes[letters.count] * BASE + (character | 0x20);
        letters.count += character < 0x80 && isalnum((int)character);
        at += size;
    }
    return letters;
}

void letters_clear(struct letters *letters)
{
    free(letters->hashes);
    free(letters->starts);
}

struct fingerprint fingerprint_make(const char *text, enum reading reading)
{
    struct letters letters = letters_read(text, strlen(text), reading);
    struct fingerprint print = {letters.count ? *letters.starts : 0, letters.count,
                                letters.hashes[letters.count], 1};
    for (size_t i = 0; i < print.count; i++)
        print.power *= BASE;
    letters_clear(&letters);
    return print;
}

void fingerprint_find(const struct fingerprint *print, const struct letters *letters,
                      void (*found)(void *context, size_t at), void *context)
{
    const uint64_t *hashes = letters->hashes, hash = print->hash, power = print->power;
    const size_t count = print->count, total = letters->count;
    for (size_t at = 0; count == 0 && at < letters->length; at++)
        found(context, at);
    for (size_t i = 0; count > 0 && i + count <= total; i++) {
        if (hashes[i + count] - hashes[i] * power != hash)
            continue;
        size_t start = letters->starts[i];
        for (size_t at = start - MIN(start, print->lead * ESCAPE_SIZE_MAX); at <= start; at++)
            found(context, at);
    }
}
