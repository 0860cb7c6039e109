/* Running a command in the sandbox and waiting for it. What it prints is hostile. */
#pragma once

#include "api/client.h"
#include "base/process.h"

/*
 * `request` is the arguments of `exec`, without the name, and is stolen. `input` may be NULL. Succeeds with
 * any exit status. Past `limit` bytes of either output, it fails.
 */
int inside_run(struct mux *keeper, json_t *request, const char *input, int64_t timeout_ms, size_t limit,
               struct process_result *result, struct error *err);
/*
 * Runs share/hutch/repo/SCRIPT with sh, as agent, and fails unless it succeeds. `output`, which may be NULL,
 * gets what it printed, to be freed.
 */
int inside_script(struct mux *keeper, const char *script, const char *const *arguments, int64_t timeout_ms,
                  char **output, struct error *err);
