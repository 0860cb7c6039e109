/* Adding agent to an image's /etc/passwd and /etc/group, as text. */
#pragma once

#include "lib/base/buf.h"

/*
 * Appends `table` to `out` with `line` (NAME:PASSWORD:ID:...) in it: in place of a namesake, and ahead of
 * any other name for that id. Returns false, and appends nothing, if the name already has that id.
 */
bool accounts_add(const char *table, const char *line, struct buf *out);
