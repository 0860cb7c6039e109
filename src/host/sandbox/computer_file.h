/*
 * A computer file, as arguments of `start`. An agent may have written it. Besides sandbox options it yields
 * "computer_file", its real path, and "computer": {screen, apps [{name, op, arguments}]}. The apps are in the
 * order of starting, and `op` is KIND_start for a built-in one, or else the guest's service_start.
 * "untrusted_kits", {allow_is_fixed}, is there if the kits are the file's choice, made without --trust.
 */
#pragma once

#include "model/options/config.h"

/* Adds the file's settings to `arguments`, the command line's, which win. */
int computer_file_apply(const char *path, json_t *arguments, struct error *err);
/* How long the apps of a sandbox's configuration may take to start, by the keeper's own deadlines. */
int64_t computer_patience_ms(const json_t *config);
