/* A computer file, as arguments of `start`. An agent may have written it. */
#pragma once

#include "model/options/config.h"

/* Adds the file's settings to `arguments`, the command line's, which win: options, "computer" and
 * "computer_file". */
int computer_file_apply(const char *path, json_t *arguments, struct error *err);
/* How long the apps of a sandbox's configuration may take to start, by the keeper's own deadlines. */
int64_t computer_patience_ms(const json_t *config);
