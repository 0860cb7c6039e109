#include "host/repo/git.h"

#include "lib/base/strv.h"

enum {
    GIT_MS = 60000,
    OUTPUT_MAX = 64 << 20
};

const json_t *git_environment(void)
{
    static const char *const removed[] = {"GIT_DIR",        "GIT_WORK_TREE",        "GIT_COMMON_DIR",
                                          "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"};
    static json_t *env;
    if (!env) {
        /* Without a transport, a missing object cannot start a command that .git/config names. */
        env =
            json_pack("{s:s, s:s, s:s}", "GIT_TERMINAL_PROMPT", "0", "LC_ALL", "C", "GIT_ALLOW_PROTOCOL", "");
        FOR_EACH(name, removed)
            json_object_set_new(env, *name, json_null());
    }
    return env;
}

int git_run(const char *folder, const char *const *arguments, char **output, struct error *err)
{
    AUTO_STRV char **argv =
        strv_join(ARGV("git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"), arguments);
    AUTO_RESULT struct process_result result = {0};
    AUTO_FREE char *what = xasprintf("git %s", *arguments);
    const struct process git = {(const char *const *)argv, folder, git_environment()};
    if (process_run(&git, GIT_MS, OUTPUT_MAX, &result, err) < 0)
        return err->code == ERR_NOT_FOUND && !folder ? error_hint(err, "sudo apt-get install git") : -1;
    if (process_check(what, &result, err) < 0)
        return -1;
    if (result.output.length > 0 && result.output.data[result.output.length - 1] == '\n')
        buf_truncate(&result.output, result.output.length - 1);
    if (output)
        *output = buf_take(&result.output);
    return 0;
}
