/*
 * Finding where a whole text may be, by a hash of all its letters and digits. Comparing byte by byte takes
 * longer the more of a secret the input has right, and so would let whoever chooses the input guess it a byte
 * at a time. Here, nothing depends on the text but its length, until all of it is there. No I/O.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes are read as they are, and with escapes undone: a "%" may stand before a value by chance. */
enum reading {
    READING_LITERAL,
    READING_UNESCAPED,
    READING_COUNT
};

struct fingerprint {
    size_t lead, count; /* the bytes before its first letter or digit, and how many of those it has */
    uint64_t hash, power;
};

/* The letters and digits of hostile bytes. */
struct letters {
    size_t count, length;
    uint64_t *hashes; /* of the first N */
    uint32_t *starts;
};

/*
 * No text has a control character but NUL or a line break, nor a space unless `spans_spaces`. So less than
 * `fewest` letters between two of those are left out, which is most of any prose.
 */
struct letters letters_read(const char *data, size_t length, enum reading reading, size_t fewest,
                            bool spans_spaces);
void letters_clear(struct letters *letters);

struct fingerprint fingerprint_make(const char *text, enum reading reading);
/* Calls `found` for each byte at which the text may begin. */
void fingerprint_find(const struct fingerprint *print, const struct letters *letters,
                      void (*found)(void *context, size_t at), void *context);
