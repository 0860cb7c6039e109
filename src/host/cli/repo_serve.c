/* `hutch repo serve`: the far end of the host's `git fetch sandbox-NAME`. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/repo/repo.h"

int cli_repo_serve(json_t *arguments)
{
    AUTO_REPO struct repo repo = {0};
    struct sandbox sandbox;
    struct error err;
    RECORD_FROM(args_repo_serve, args, arguments);
    if (repo_open_sandbox(&repo, args.name, &err) < 0 || repo_reach(&repo, &sandbox, &err) < 0)
        return output_failure(&err);
    AUTO_FREE char *folder = NULL;
    int found = repo_find_clone(&repo, sandbox.keeper, &folder, &err);
    if (found == 0 && !*folder)
        found = fail(&err, ERR_NOT_FOUND, "sandbox \"%s\" has no clone of its own", repo.sandbox);
    /* Only branches are offered, but a commit that is on none can be asked for by its id. */
    json_object_set_new(arguments, "argv",
                        json_pack("[s, s, s, s, s, s, s, s, o]", "git", "-c", "uploadpack.hideRefs=refs",
                                  "-c", "uploadpack.hideRefs=!refs/heads", "-c",
                                  "uploadpack.allowAnySHA1InWant=true", "upload-pack",
                                  json_bytes(folder ?: "")));
    int status = found < 0 ? output_failure(&err) : cli_exec(arguments);
    sandbox_release(&sandbox);
    return status;
}
