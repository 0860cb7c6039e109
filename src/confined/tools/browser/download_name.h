/* File names for downloads, from the hostile names that pages suggest. */
#pragma once

#include <stdint.h>

/*
 * One visible path component of valid UTF-8, with no control characters. A `copy` above 0 goes before the
 * extension, as in "report (2).pdf". To be freed.
 */
char *download_name(const char *suggested, int64_t copy);
/* A `copy`, from `least` on, whose name `folder` lacks. Unless the numbers there have gaps, it is the first.
 */
int64_t download_free_copy(const char *folder, const char *suggested, int64_t least);
