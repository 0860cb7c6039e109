/* The files of src/inside/isolation/etc, and those of /etc that differ between sandboxes. */
#pragma once

#include "lib/base/error.h"

/* Writes all that `host` has, for a sandbox of this name, into `etc` under the working directory. */
int etc_generate(const char *name, struct error *err);
/* The contents of src/inside/isolation/etc/NAME. */
const char *etc_text(const char *name);
