/* Running a command in the sandbox and waiting for it. What it prints is hostile. */
#pragma once

#include "host/sandbox/client.h"
#include "lib/base/process.h"

/*
 * Runs share/hutch/repo/SCRIPT with sh, as agent, and fails unless it succeeds. `output`, which may be NULL,
 * gets what it printed, to be freed.
 */
int inside_script(struct mux *keeper, const char *script, const char *const *arguments, int64_t timeout_ms,
                  char **output, struct error *err);
/* The same for several as one, of which the first ones define functions. */
int inside_scripts(struct mux *keeper, const char *const *scripts, const char *const *arguments,
                   int64_t timeout_ms, char **output, struct error *err);

/* Where the sandbox has mounts, each between line breaks, for a script. To be freed. */
char *inside_mounts(const struct site *site);
