/* JSON as JavaScript engines write it, which is a little more than jansson reads. */
#pragma once

#include "lib/base/json.h"

enum {
    FOREIGN_VALUES_MAX = 1 << 18 /* parsed, the two bytes of "{}" take over 200 */
};

/* For what a sandbox has written: ask before loading it. */
bool json_has_too_many_values(const char *text, size_t length);

/*
 * Lone surrogates become U+FFFD, and integers past 64 bits become reals. Strings may hold NULs.
 * Returns NULL for anything that is not an object or an array.
 */
json_t *json_load_foreign(const char *text, size_t length);
