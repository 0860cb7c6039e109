/* `hutch repo run`. */
#include "host/cmdline/output.h"
#include "host/cmdline/session.h"
#include "host/repo/agent.h"
#include "host/repo/tree.h"
#include "host/repo/verbs.h"
#include "model/arguments.h"

#include <unistd.h>

enum {
    EXIT_MISSING = 127
};

static int run_agent(const struct repo *repo, struct mux *keeper, const char *const *words)
{
    struct error err;
    AUTO_JSON json_t *env = json_object();
    AUTO_JSON json_t *argv = agent_command(repo, keeper, env, &err);
    if (!argv) {
        int status = session_failure(&err);
        return err.code == ERR_NOT_FOUND ? EXIT_MISSING : status;
    }
    FOR_EACH_STRING(word, words)
        json_array_append_new(argv, json_bytes(*word));
    AUTO_FREE char *top = repo_inside(repo);
    bool tty = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !output_is_json();
    AUTO_JSON json_t *request = json_pack("{s:s, s:O, s:o, s:O, s:b}", "name", repo->sandbox, "argv", argv,
                                          "cwd", json_bytes(top), "env", env, "tty", tty);
    return session_run(keeper, request);
}

int repo_run(json_t *arguments)
{
    AUTO_REPO struct repo repo = {0};
    struct error err;
    struct sandbox sandbox;
    if (repo_open_ready(&repo, &err) < 0 ||
        (repo_is_direct(&repo) && direct_check_mounted(&repo, &err) < 0) ||
        repo_reach(&repo, &sandbox, &err) < 0)
        return session_failure(&err);
    RECORD_FROM(args_repo_run, args, arguments);
    int status = run_agent(&repo, sandbox.keeper, args.argv);
    sandbox_release(&sandbox);
    return status;
}
