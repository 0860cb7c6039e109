/* What a program of confined/ gives up before it reads a hostile byte. docs/security.md has the limits. */
#pragma once

#include "lib/confine/filter.h"

/*
 * From now on the process has no capabilities, opens no file to write, opens to read only the `readable`
 * paths and what lies below them, and makes only the filter's calls. `readable` ends in NULL, or is NULL.
 * A stage that the kernel refuses is logged.
 */
void confine(enum filter filter, const char *const *readable);
/* Fails if this kernel cannot keep such a program from reading the user's files. */
int confine_check(struct error *err);
