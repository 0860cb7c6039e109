#include "confined/secrets/fingerprint.h"

#include "confined/secrets/escape.h"
#include "lib/base/mem.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define BASE UINT64_C(0x9e3779b97f4a7c15)

/* Returns how many bytes it took. `character` stays if there is no escape after all. */
static size_t read_escape(const char *data, size_t length, uint8_t *character)
{
    uint32_t escaped;
    int size = escape_read(data, length, true, &escaped);
    if (size <= 0 && (size = escape_read(data, length, false, &escaped)) <= 0)
        return 1;
    *character = (uint8_t)MIN(escaped, 0x80);
    return (size_t)size;
}

struct letters letters_read(const char *data, size_t length, enum reading reading, size_t fewest,
                            bool spans_spaces)
{
    enum {
        LETTER = 1,
        ESCAPE = 2,
        BREAK = 4
    };
    static uint8_t kinds[256];
    for (unsigned byte = kinds['z'] ? 256 : 0; byte < 256; byte++)
        kinds[byte] = escape_may_begin(byte)                             ? ESCAPE
                      : isalnum((int)byte)                               ? LETTER
                      : iscntrl((int)byte) && !strchr("\r\n", (int)byte) ? BREAK
                                                                         : 0;
    kinds[' '] = spans_spaces ? 0 : BREAK;

    /* Encrypted data would defeat any branch on a letter, so each byte is stored, and only letters stay. */
    uint32_t *starts = xmalloc((length + 1) * sizeof(*starts));
    AUTO_FREE uint8_t *text = xmalloc(length + 1);
    size_t count = 0, kept = 0;
    for (size_t at = 0, size; at < length; at += size) {
        uint8_t byte = (uint8_t)data[at];
        size = 1;
        if (reading == READING_UNESCAPED && kinds[byte] == ESCAPE)
            size = read_escape(data + at, length - at, &byte);
        starts[count] = (uint32_t)at;
        text[count] = byte;
        count += kinds[byte] & LETTER;
        size_t breaks = -(size_t)(kinds[(uint8_t)data[at]] == BREAK), run = count - kept;
        count -= run & breaks & -(size_t)(run < fewest);
        kept += (count - kept) & breaks;
    }
    uint64_t *hashes = xmalloc((count + 1) * sizeof(*hashes)), hash = hashes[0] = 0;
    for (size_t i = 0; i < count; i++)
        hashes[i + 1] = hash = hash * BASE + (text[i] | 0x20);
    return (struct letters){count, length, hashes, starts};
}

void letters_clear(struct letters *letters)
{
    free(letters->hashes);
    free(letters->starts);
}

struct fingerprint fingerprint_make(const char *text, enum reading reading)
{
    struct letters letters = letters_read(text, strlen(text), reading, 0, true);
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
