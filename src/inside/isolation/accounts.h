/* /etc/passwd and /etc/group as text, since a static program cannot use NSS. */
#pragma once

#include "lib/base/buf.h"

#include <pwd.h>

/* The entry for an id, which lasts until the next call; or NULL. */
const struct passwd *accounts_find(uid_t id);

/*
 * Appends `table` to `out` with `line` (NAME:PASSWORD:ID:...) in it: in place of a namesake, and ahead of
 * any other name for that id. Returns false, and appends nothing, if the name already has that id.
 */
bool accounts_add(const char *table, const char *line, struct buf *out);
