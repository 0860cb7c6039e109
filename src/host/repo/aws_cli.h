/* Running the host's AWS CLI, so that the profile alone decides whose credentials it uses. */
#pragma once

#include "host/sandbox/store.h"
#include "lib/base/process.h"

/*
 * The `env` of struct process for it, from an `earlier` result or else from our own: where the CLI and its
 * files are, and no other AWS_*. It holds no credential. NULL if the mounts of `site` let the sandbox change
 * those files.
 */
json_t *aws_cli_environment(const struct site *site, const json_t *earlier, struct error *err);

struct aws_call {
    const char *const *words;
    const char *profile;
    const char *region; /* may be NULL */
    struct process_result result;
};

/* `aws WORDS... --profile PROFILE`, which is looked for on the PATH of that `env`. */
char **aws_cli_argv(const struct aws_call *call);
/* Several at a time, as each takes a second to start. Succeeds with any exit status. Clear the results. */
int aws_cli_run(const json_t *env, struct aws_call *calls, size_t count, struct error *err);
