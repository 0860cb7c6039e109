/*
 * Clone mode. Each side reads the other's repository only through git's pack protocol, served by a git on
 * that other side: so no file of the host's .git enters, and the host's git never opens the agent's.
 */
#include "host/repo/git.h"
#include "host/repo/inside.h"
#include "host/repo/tree.h"
#include "lib/base/file.h"
#include "lib/base/state.h"
#include "lib/base/text.h"

#include <stdio.h>

enum {
    CLONE_MS = 60 * 60 * 1000
};

/* Version 2 of the protocol would give any object whose id is asked for, so it must stay at version 0. */
static json_t *upload_pack_bridge(const char *folder)
{
    AUTO_FREE char *guard = install_path("share/hutch/repo/host-guard.sh");
    AUTO_BUF struct buf hook = {0};
    buf_append_text(&hook, "uploadpack.packObjectsHook=/bin/sh ");
    shell_append_word(&hook, guard);
    json_t *argv = json_from_strv((char *const *)ARGV(
        "git", "-c", "uploadpack.hideRefs=refs", "-c", "uploadpack.hideRefs=!refs/heads", "-c",
        "uploadpack.hideRefs=!refs/tags", "-c", "uploadpack.allowAnySHA1InWant=false", "-c",
        "uploadpack.allowTipSHA1InWant=false", "-c", "uploadpack.allowReachableSHA1InWant=false", "-c",
        buf_text(&hook), "upload-pack", folder));
    json_t *env = json_deep_copy(git_environment());
    json_object_set_new(env, "GIT_PROTOCOL", json_null());
    return json_pack("{s:o, s:o}", "argv", argv, "env", env);
}

static json_t *pack_bridge(const struct repo *repo, const char *state)
{
    AUTO_FREE char *script = install_path("share/hutch/repo/host-pack.sh");
    AUTO_FREE char *scratch = xasprintf("%s/sandboxes/%s/pack", state, repo->sandbox);
    return json_pack("{s:[s, o, o], s:o, s:o}", "argv", "/bin/sh", json_bytes(script), json_bytes(scratch),
                     "cwd", json_bytes(repo->git_dir), "env", json_deep_copy(git_environment()));
}

/* A linked worktree has a HEAD of its own, but may not last as long as the sandbox. */
int clone_plan(struct repo *repo, struct plan *plan, struct error *err)
{
    const char *state = store_root(err);
    if (!state || (!plan->earlier && source_check(repo, err) < 0))
        return -1;
    json_object_set_new(plan->bridges, "git-pack", pack_bridge(repo, state));
    json_object_set_new(plan->bridges, "git", upload_pack_bridge(repo->git_dir));
    json_object_set_new(plan->bridges, "git-worktree", upload_pack_bridge(repo->root));
    FOR_EACH_ITEM(submodule, repo->settings->submodules) {
        AUTO_FREE char *name = xasprintf("git-%td", submodule - repo->settings->submodules.items + 1);
        if (submodule->git_dir)
            json_object_set_new(plan->bridges, name, upload_pack_bridge(submodule->git_dir));
    }
    return 0;
}

/* Git takes the URL for a path, and has the shell run `uploadpack` with it as the last argument. */
int clone_add_remote(const struct repo *repo, struct error *err)
{
    const char *state = store_root(err);
    if (!state)
        return -1;
    AUTO_FREE char *hutch = install_path("bin/hutch");
    AUTO_FREE char *refspec = xasprintf("+refs/heads/*:refs/remotes/sandbox-%s/*", repo->sandbox);
    AUTO_BUF struct buf command = {0};
    buf_append_text(&command, "HUTCH_HOME=");
    shell_append_word(&command, state);
    shell_append_word(&command, hutch);
    buf_append_text(&command, "repo serve");
    const char *const settings[][2] = {
        {"url", repo->sandbox},
        {"fetch", refspec},
        {"uploadpack", buf_text(&command)},
        {"tagOpt", "--no-tags"},
        {"pruneTags", "false"},
        {"skipFetchAll", "true"},
        /* A push would go to a folder of that name in the checkout, and run the hooks committed there. */
        {"receivepack", "echo 'hutch: run \"git fetch host\" in the sandbox instead' >&2; false"},
    };
    FOR_EACH(setting, settings) {
        AUTO_FREE char *key = xasprintf("remote.sandbox-%s.%s", repo->sandbox, (*setting)[0]);
        if (git_run(repo->root, ARGV("config", "--replace-all", "--", key, (*setting)[1]), NULL, err) < 0)
            return -1;
    }
    return 0;
}

int clone_fill(struct repo *repo, struct mux *keeper, struct error *err)
{
    const struct remote *remote = &repo->remote;
    AUTO_FREE char *folder = repo_inside(repo);
    AUTO_FREE char *port = remote->https_port ? xasprintf(":%d", remote->https_port) : xstrdup("");
    AUTO_FREE char *origin =
        xasprintf("https://%s%s/%s/%s.git", remote->host, port, remote->owner, remote->name);
    AUTO_FREE char *format = NULL;
    AUTO_FREE char *branch = NULL;
    if (git_run(repo->root, ARGV("rev-parse", "--show-object-format"), &format, err) < 0 ||
        git_run(repo->root, ARGV("branch", "--show-current"), &branch, err) < 0)
        return -1;
    AUTO_FREE const char **paths = xcalloc(repo->settings->submodules.count + 1, sizeof(*paths));
    for (size_t i = 0; i < repo->settings->submodules.count; i++)
        paths[i] = repo->settings->submodules.items[i].path;
    AUTO_STRV char **arguments = strv_join(ARGV(folder, origin, format, branch), paths);
    AUTO_FREE char *answer = NULL;
    if (inside_script(keeper, ARGV("clone.sh"), (const char *const *)arguments, CLONE_MS, &answer, err) < 0)
        return -1;
    repo->just_cloned = streq(answer, "cloned\n");
    return 0;
}

/* Fetching is what allowed the sandbox to be deleted, so the fetched commits must outlive its branches. */
int clone_keep_fetched(const struct repo *repo, struct error *err)
{
    AUTO_FREE char *prefix = xasprintf("refs/remotes/sandbox-%s/", repo->sandbox);
    AUTO_FREE char *exclude = xasprintf("--exclude=%s*", prefix);
    AUTO_FREE char *pattern = xasprintf("--glob=%s*", prefix);
    AUTO_FREE char *unique = NULL;
    AUTO_FREE char *tips = NULL;
    if (git_run(repo->git_dir, ARGV("rev-list", pattern, "--not", exclude, "--all", "--"), &unique, err) <
            0 ||
        git_run(repo->git_dir, ARGV("for-each-ref", "--format=%(objectname) %(refname:lstrip=3)", prefix),
                &tips, err) < 0)
        return -1;
    AUTO_JSON json_t *is_unique = json_object();
    for (char *rest = unique, *commit; (commit = strsep(&rest, "\n"));)
        json_object_set_new(is_unique, commit, json_true());
    for (char *rest = tips, *branch; (branch = strsep(&rest, "\n"));) {
        const char *commit = strsep(&branch, " ");
        if (!branch || !json_object_get(is_unique, commit))
            continue;
        AUTO_FREE char *ref = xasprintf("refs/hutch/%s-%.12s", branch, commit);
        AUTO_FREE char *shown = text_printable(ref);
        if (git_run(repo->git_dir, ARGV("update-ref", ref, commit), NULL, err) < 0)
            return -1;
        fprintf(stderr, "hutch: fetched commits that none of your branches has are kept as %s\n", shown);
    }
    return 0;
}

bool clone_has_remote(const struct repo *repo)
{
    AUTO_FREE char *name = xasprintf("sandbox-%s", repo->sandbox);
    return git_run(repo->git_dir, ARGV("remote", "get-url", name), NULL, IGNORE_ERROR) == 0;
}

int clone_remove_remote(const struct repo *repo, struct error *err)
{
    AUTO_FREE char *name = xasprintf("sandbox-%s", repo->sandbox);
    if (!clone_has_remote(repo))
        return 0;
    return clone_keep_fetched(repo, err) ?: git_run(repo->git_dir, ARGV("remote", "remove", name), NULL, err);
}
