/* The regular expressions of kits, which are written for Go and may be hostile. */
#pragma once

#include "lib/base/error.h"

/* Whether the whole of `text` matches. Fails for syntax that it lacks, or a pattern that is too large. */
int pattern_match(const char *pattern, const char *text, bool *matches, struct error *err);
