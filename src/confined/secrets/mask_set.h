/* All the texts that must not reach a sandbox, and the search for them in hostile bytes. No I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct mask_set;

struct mask_set *mask_set_create(void);
void mask_set_destroy(struct mask_set *set);

/* Adds a value, also as base64 and hexadecimal. Past 1,024, the one that was added longest ago is dropped. */
void mask_set_add(struct mask_set *set, const char *value, const char *placeholder);
/* Adds the base64 of Basic credentials as it was `sent`, and as the sandbox wrote it. The last 16 are kept.
 */
void mask_set_add_basic(struct mask_set *set, const char *sent, const char *written);
/* No match is longer than this. */
size_t mask_set_reach(const struct mask_set *set);

struct mask_match {
    size_t start, length;
    const char *replacement; /* valid until the set changes */
    size_t gap;              /* the NULs that belong between its characters */
};

/*
 * The first match, and the longest of those that start there. With no replacement there is none before
 * `start`, and more input must decide about the rest. `last` says that there is no more. The first `covered`
 * bytes are the rest of an earlier match: a value may begin in them, and counts if it goes on after them.
 */
struct mask_match mask_set_find(const struct mask_set *set, const char *data, size_t length, size_t covered,
                                bool last);

/*
 * For bytes that anyone may have chosen, as it does not show whether a mere part of a value is there. Returns
 * all the matches, to be freed: by their start, and the longest first.
 */
struct mask_match *mask_set_find_whole(const struct mask_set *set, const char *data, size_t length,
                                       size_t *count);
