/* Copying one local sandbox's own files to another. */
#pragma once

#include "host/placement/placement.h"
#include "inside/isolation/ids.h"

/* `to` has no files yet, and nothing else touches it. Call it under ids_run(), with the ids of `from`. */
int duplicate_files(const struct site *from, const struct site *to, const struct ids *ids, struct error *err);
