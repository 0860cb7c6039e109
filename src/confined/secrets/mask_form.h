/* One text that gives a secret away, and how to recognise it in hostile bytes, however it is escaped. */
#pragma once

#include "confined/secrets/fingerprint.h"

#include <sys/types.h>

enum mask_alphabet {
    MASK_EXACT,
    MASK_ANY_CASE,
    MASK_BASE64, /* in either alphabet, and perhaps cut into lines */
};

enum {
    MASK_PARTIAL = -1,
    /*
     * A base64 form may have a line break only after this many characters. Otherwise, one line in a few would
     * wait for the next, as its last letter could begin a match.
     */
    MASK_UNBROKEN = 4,
};

struct mask_form {
    char *text, *replacement;
    size_t length;
    enum mask_alphabet alphabet;
    size_t gap; /* the NULs between two characters, as in UTF-16 and UTF-32; nothing is escaped then */
    char introducers[8]; /* of escapes, as far as the text has them itself */
    struct fingerprint prints[READING_COUNT];
};

/* Copies both texts. */
struct mask_form mask_form_make(const char *text, const char *replacement, enum mask_alphabet alphabet);
void mask_form_clear(struct mask_form *form);

/* Whether a character that was read can stand for the form's byte at `index`. */
bool mask_form_accepts(const struct mask_form *form, size_t index, uint32_t character);
/* The size of the form at the front of `data`, or 0; or, unless `last`, MASK_PARTIAL if more input decides.
 */
ssize_t mask_form_match(const struct mask_form *form, const char *data, size_t length, bool last);
