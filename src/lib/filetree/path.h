/* Paths and names, for the rest of this library. */
#pragma once

#include "lib/base/buf.h"

/* One component that names an entry of a folder: no slash or NUL, and not "", "." or "..". */
bool path_is_name(const char *name, size_t length);
/* Adds a component to a path that is kept for messages. */
void path_append(struct buf *path, const char *name);
