/* A computer file, as arguments of `start`. An agent may have written it. */
#pragma once

#include "lib/base/json.h"

/* Adds the file's settings to `arguments`, the command line's, which win: options, "computer" and
 * "computer_file". */
int computer_file_apply(const char *path, json_t *arguments, struct error *err);
