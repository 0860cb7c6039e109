/*
 * Direct mode: the working trees and their git folder, mounted at the host's own paths and listed in the
 * setting `mounted`. An earlier agent may have written .git, so what git says of paths is checked.
 */
#include "host/repo/git.h"
#include "host/repo/search_path.h"
#include "host/repo/tree.h"
#include "lib/base/text.h"

static bool is_covered(const json_t *mounted, const char *path)
{
    for (size_t i = 0; i < json_array_size(mounted); i++) {
        AUTO_FREE char *folder = json_to_bytes(json_array_get(mounted, i));
        if (folder && path_is_within(path, folder))
            return true;
    }
    return false;
}

char *direct_search_path(const json_t *mounted)
{
    AUTO_JSON json_t *config = json_pack("{s:[]}", "mounts");
    for (size_t i = 0; i < json_array_size(mounted); i++)
        json_array_append_new(
            json_object_get(config, "mounts"),
            json_pack("{s:O, s:b}", "source", json_array_get(mounted, i), "writable", true));
    return search_path_for(&(struct site){.config = config}, getenv("PATH"), "git");
}

/* Whether the folder's own .git leads here, which nobody can arrange without writing to that folder. */
static bool is_worktree(const struct repo *repo, const char *folder)
{
    struct error ignored;
    AUTO_FREE char *link = xasprintf("%s/.git", folder);
    AUTO_FREE char *target = NULL;
    if (git_run(NULL, ARGV("rev-parse", "--resolve-git-dir", link), &target, &ignored) < 0)
        return false;
    AUTO_FREE char *real = realpath(target, NULL);
    return real && path_is_within(real, repo->git_dir);
}

/* No mount may lie within another, where the agent could put a link in its place. */
static void cover(json_t *mounted, const char *path)
{
    if (is_covered(mounted, path))
        return;
    for (size_t i = json_array_size(mounted); i-- > 0;) {
        AUTO_FREE char *folder = json_to_bytes(json_array_get(mounted, i));
        if (path_is_within(folder, path))
            json_array_remove(mounted, i);
    }
    json_array_append_new(mounted, json_bytes(path));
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
    json_t *mounted = json_array();
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        const char *path = after_prefix(line, "worktree ");
        AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
        if (real && !strchr(real, ':') && is_worktree(repo, real))
            cover(mounted, real);
    }
    cover(mounted, repo->root);
    cover(mounted, repo->git_dir);
    return json_object_set_new(repo->settings, "mounted", mounted);
}

int direct_check_mounted(const struct repo *repo, struct error *err)
{
    if (is_covered(json_object_get(repo->settings, "mounted"), repo->root))
        return 0;
    fail(err, ERR_NOT_FOUND, "the worktree %s is not mounted in sandbox \"%s\"", repo->root, repo->sandbox);
    return error_hint(err, "mounts are fixed when a sandbox is made: hutch repo setup --replace");
}

int direct_plan(struct repo *repo, struct plan *plan, struct error *err)
{
    if ((plan->earlier ? direct_check_mounted(repo, err) : choose_folders(repo, err)) < 0)
        return -1;
    /* A sandbox that is reused keeps its mounts, and any that are given are compared with all of them. */
    const json_t *given = json_object_get(plan->options, "mount");
    if (plan->earlier && !given)
        return 0;
    AUTO_JSON json_t *mounts = json_array();
    size_t index;
    json_t *folder;
    json_array_foreach(json_object_get(repo->settings, "mounted"), index, folder) {
        const char *path = json_string_value(folder) ?: "";
        if (strchr(path, ':')) {
            fail(err, ERR_INVALID_ARGUMENT, "%s cannot be mounted, as its path has a colon", path);
            return error_hint(err, "rename it, or use --clone");
        }
        json_array_append_new(mounts, json_sprintf("%s:%s:rw", path, path));
    }
    json_array_extend(mounts, (json_t *)given);
    return json_object_set(plan->options, "mount", mounts);
}
