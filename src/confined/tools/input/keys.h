/* The keys of a US keyboard, and the names that people and models give them. */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>

enum {
    MODIFIER_ALT = 1 << 0,
    MODIFIER_CONTROL = 1 << 1,
    MODIFIER_META = 1 << 2,
    MODIFIER_SHIFT = 1 << 3,
};

enum {
    KEY_COUNT_MAX = 160, /* more than the table holds */
    CHORD_MAX = 16,
};

struct key {
    const char *code;                  /* W3C: the physical key */
    const char *value;                 /* W3C: what it means, which is one character if it prints */
    const char *shifted;               /* the value under Shift, or NULL if that is the same */
    uint8_t virtual_key;               /* Windows's number, which pages see as keyCode */
    uint32_t keysym;                   /* X11's, without Shift */
    const char *names, *shifted_names; /* further names, with spaces between */
    uint8_t modifier;
};

/* Keys are numbered from 0, and key_at() is NULL past the last. */
const struct key *key_at(size_t index);
size_t key_index(const struct key *key);

/* The key that types a character, and whether it needs Shift. NULL if there is none. */
const struct key *key_for_character(uint32_t character, bool *shifted);
const struct key *key_shift(void);

/* Different keys, in the order of pressing. */
struct chord {
    const struct key *keys[CHORD_MAX];
    size_t count;
};

/*
 * Reads "Control+a", or a list of such strings; NULL is no key. A name such as "?" or "A" brings Shift with
 * it, but the case of a letter means nothing after a modifier: "CTRL+A" is Control and a.
 */
int chord_parse(const json_t *names, struct chord *chord, struct error *err);
