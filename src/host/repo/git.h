/* The host's git. In direct mode the agent can write `.git`, so there only commands that just read may run.
 */
#pragma once

#include "lib/base/process.h"

/* What to lay over the environment, so that the caller's GIT_DIR and its like choose no other repository. */
const json_t *git_environment(void);
/*
 * Runs git in `folder` (NULL for ours) with hooks and fsmonitor off, and fails unless it succeeds. `output`,
 * which may be NULL, gets what it printed, without a final newline, to be freed.
 */
int git_run(const char *folder, const char *const *arguments, char **output, struct error *err);
