/* Copying one local sandbox's own files to another. */
#pragma once

#include "inside/isolation/ids.h"
#include "model/options/site.h"

/* `to` has no files yet, and nothing else touches it. Call it under ids_run(), with the ids of `from`. */
int duplicate_files(const struct site *from, const struct site *to, const struct ids *ids, struct error *err);
