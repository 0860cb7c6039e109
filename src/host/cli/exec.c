/* run, exec, shell and repo serve: commands that are joined to this process. */
#include "host/cli/commands.h"
#include "host/cmdline/session.h"
#include "host/cmdline/show.h"
#include "host/repo/repo.h"
#include "host/sandbox/sandbox.h"

#include <unistd.h>

int cli_exec(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_exec, args, arguments);
    AUTO_CLIENT struct mux *keeper = client_connect(args.name, err);
    return keeper ? session_run(keeper, arguments) : session_failure(err);
}

int cli_shell(json_t *arguments, struct error *err)
{
    json_object_update_new(
        arguments, json_pack("{s:b, s:[s], s:b}", "shell", true, "argv", "-l", "tty", isatty(STDIN_FILENO)));
    return cli_exec(arguments, err);
}

int cli_run(json_t *arguments, struct error *err)
{
    struct sandbox sandbox;
    if (sandbox_acquire(
            &sandbox,
            &(struct sandbox_wish){
                .prefix = "run", .options = arguments, .throwaway = true, .announce_kits = show_kit_rules},
            err) < 0)
        return err->code == ERR_INVALID_ARGUMENT ? -1 : session_failure(err);
    AUTO_JSON json_t *own = params_select(operation_find("exec")->params, arguments, false);
    json_object_set_new(own, "name", json_string(sandbox.name));
    int status = session_run(sandbox.keeper, own);
    sandbox_release(&sandbox);
    return status;
}

/* What the host's `git fetch sandbox-NAME` talks to. */
int cli_repo_serve(json_t *arguments, struct error *err)
{
    AUTO_REPO struct repo repo = {0};
    struct sandbox sandbox;
    RECORD_FROM(args_repo_serve, args, arguments);
    if (repo_open_sandbox(&repo, args.name, err) < 0 || repo_reach(&repo, &sandbox, err) < 0)
        return -1;
    AUTO_FREE char *folder = NULL;
    int found = repo_find_clone(&repo, sandbox.keeper, &folder, err);
    if (found == 0 && !*folder)
        found = fail(err, ERR_NOT_FOUND, "sandbox \"%s\" has no clone of its own", repo.sandbox);
    /* Only branches are offered, but a commit that is on none can be asked for by its id. */
    json_object_set_new(arguments, "argv",
                        json_pack("[s, s, s, s, s, s, s, s, o]", "git", "-c", "uploadpack.hideRefs=refs",
                                  "-c", "uploadpack.hideRefs=!refs/heads", "-c",
                                  "uploadpack.allowAnySHA1InWant=true", "upload-pack",
                                  json_bytes(folder ?: "")));
    int status = found < 0 ? -1 : cli_exec(arguments, err);
    sandbox_release(&sandbox);
    return status;
}
