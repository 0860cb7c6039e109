/* Running a command in the sandbox and waiting for it. What it prints is hostile. */
#pragma once

#include "host/sandbox/client.h"
#include "lib/base/process.h"

/*
 * Runs scripts of share/hutch/repo as one, with sh and as agent, and fails unless it succeeds. The first ones
 * define functions. `output`, which may be NULL, gets what it printed, to be freed.
 */
int inside_script(struct mux *keeper, const char *const *scripts, const char *const *arguments,
                  int64_t timeout_ms, char **output, struct error *err);
