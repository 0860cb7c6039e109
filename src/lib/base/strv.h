/* Vectors of strings that end in NULL. A NULL vector is an empty one. */
#pragma once

#include "lib/base/mem.h"

size_t strv_length(const char *const *vector);
bool strv_has(const char *const *vector, const char *text);
/* A copy of one and then the other, for strv_free(). */
char **strv_join(const char *const *first, const char *const *second);

#define FOR_EACH_STRING(item, vector) for (const char *const *item = (vector); item && *item; item++)
