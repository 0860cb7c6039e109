/* The files of src/isolation/etc, and those of /etc that differ between sandboxes. */
#pragma once

#include "lib/base/json.h"

/* Writes all that `host` has into `etc` under the working directory. */
int etc_generate(json_t *config, struct error *err);
/* The contents of src/isolation/etc/NAME. */
const char *etc_text(const char *name);
