/*
 * Direct mode: the working trees and their git folder, mounted at the host's own paths and listed in the
 * setting `mounted`. An earlier agent may have written .git, so what git says of paths is checked.
 */
#include "host/repo/git.h"
#include "host/repo/tree.h"
#include "lib/base/text.h"

static bool is_covered(const char *const *mounted, const char *path)
{
    FOR_EACH_STRING(folder, mounted)
        if (path_is_within(path, *folder))
            return true;
    return false;
}

/* Whether the folder's own .git leads here, which nobody can arrange without writing to that folder. */
static bool is_worktree(const struct repo *repo, const char *folder)
{
    AUTO_FREE char *link = xasprintf("%s/.git", folder);
    AUTO_FREE char *target = NULL;
    if (git_run(NULL, ARGV("rev-parse", "--resolve-git-dir", link), &target, IGNORE_ERROR) < 0)
        return false;
    AUTO_FREE char *real = realpath(target, NULL);
    return real && path_is_within(real, repo->git_dir);
}

/* No mount may lie within another, where the agent could put a link in its place. */
static void cover(struct repo_settings *settings, const char *path)
{
    if (is_covered(settings->mounted, path))
        return;
    const char **mounted = record_allocate(settings, (strv_length(settings->mounted) + 2) * sizeof(*mounted)),
               **next = mounted;
    FOR_EACH_STRING(folder, settings->mounted)
        if (!path_is_within(*folder, path))
            *next++ = *folder;
    *next = record_copy_text(settings, path);
    settings->mounted = mounted;
}

int direct_check_root(const struct repo *repo, struct error *err)
{
    if (is_worktree(repo, repo->root))
        return 0;
    fail(err, ERR_DENIED, "git names %s as the working tree, but that has no .git of this repository",
         repo->root);
    return error_hint(err, "check core.worktree in %s/config", repo->git_dir);
}

static int choose_folders(struct repo *repo, struct error *err)
{
    AUTO_FREE char *list = NULL;
    if (git_run(repo->root, ARGV("worktree", "list", "--porcelain"), &list, err) < 0)
        return -1;
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        const char *path = after_prefix(line, "worktree ");
        AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
        if (real && !strchr(real, ':') && is_worktree(repo, real))
            cover(repo->settings, real);
    }
    cover(repo->settings, repo->root);
    cover(repo->settings, repo->git_dir);
    return 0;
}

int direct_check_mounted(const struct repo *repo, struct error *err)
{
    if (is_covered(repo->settings->mounted, repo->root))
        return 0;
    fail(err, ERR_NOT_FOUND, "the worktree %s is not mounted in sandbox \"%s\"", repo->root, repo->sandbox);
    return error_hint(err, "mounts are fixed when a sandbox is made: hutch repo setup --replace");
}

int direct_plan(struct repo *repo, struct plan *plan, struct error *err)
{
    if ((plan->earlier ? direct_check_mounted(repo, err) : choose_folders(repo, err)) < 0)
        return -1;
    /* A sandbox that is reused keeps its mounts, and any that are given are compared with all of them. */
    if (plan->earlier && !plan->asked.mount)
        return 0;
    AUTO_JSON json_t *mounts = json_array();
    FOR_EACH_STRING(path, repo->settings->mounted) {
        if (strchr(*path, ':')) {
            fail(err, ERR_INVALID_ARGUMENT, "%s cannot be mounted, as its path has a colon", *path);
            return error_hint(err, "rename it, or use --clone");
        }
        AUTO_FREE char *mount = xasprintf("%s:%s:rw", *path, *path);
        json_array_append_new(mounts, json_bytes(mount));
    }
    FOR_EACH_STRING(mount, plan->asked.mount)
        json_array_append_new(mounts, json_bytes(*mount));
    return json_object_set(plan->options, "mount", mounts);
}
