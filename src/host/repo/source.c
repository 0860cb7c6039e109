/* Whether a checkout can be cloned whole, and which submodules come with it. */
#include "host/repo/git.h"
#include "host/repo/tree.h"
#include "lib/base/text.h"

enum {
    SUBMODULES_MAX = 1000
};

static int refuse(struct error *err, const char *folder, const char *cause, const char *detail,
                  const char *way_out)
{
    fail(err, ERR_INVALID_ARGUMENT, "clone mode cannot copy %s: %s (%.*s)", folder, cause,
         (int)strcspn(detail, "\n"), detail);
    return error_hint(err, "%s with --direct, which lets the agent write the working tree and .git", way_out);
}

/* A partial clone comes first, as reading its objects could make git fetch. */
static int check_repository(const char *folder, const char *commit, struct error *err)
{
    AUTO_FREE char *promisor = NULL;
    AUTO_FREE char *unreachable = NULL;
    AUTO_FREE char *large = NULL;
    if (git_run(folder,
                ARGV("config", "--local", "--name-only", "--get-regexp",
                     "^(extensions\\.partialclone|remote\\..*\\.promisor)$", "!^false$"),
                &promisor, IGNORE_ERROR) == 0)
        return refuse(err, folder, "it is a partial clone", promisor,
                      "use a clone made without --filter, or repeat");
    if (git_run(folder, ARGV("rev-parse", "--verify", "--quiet", "HEAD"), NULL, IGNORE_ERROR) < 0)
        return refuse(err, folder, "its branch is empty", "no commits yet", "make a commit, or repeat");
    if (!streq(commit, "HEAD") &&
        (git_run(folder, ARGV("rev-list", "-1", commit, "--not", "HEAD", "--branches", "--tags", "--"),
                 &unreachable, IGNORE_ERROR) < 0 ||
         *unreachable))
        return refuse(err, folder, "the submodule is not at its recorded commit", commit,
                      "run `git submodule update --recursive`, or repeat");
    if (git_run(folder, ARGV("ls-files", ":(attr:filter=lfs)"), &large, err) < 0)
        return -1;
    return *large ? refuse(err, folder, "it has files in Git LFS", large, "repeat") : 0;
}

/* Through a link, a path of the tree could lead to any repository of the user's. */
static bool is_checked_out(const char *root, const char *path)
{
    AUTO_FREE char *git = xasprintf("%s/%s/.git", root, path);
    AUTO_FREE char *real = realpath(git, NULL);
    return real && streq(real, git);
}

/* Adds to the settings each submodule of `commit`. `prefix` is "" or "a/b/". */
static int find_submodules(const char *root, const char *prefix, const char *commit,
                           struct repo_settings *settings, struct error *err)
{
    AUTO_FREE char *folder = xasprintf("%s/%s", root, prefix);
    AUTO_FREE char *entries = NULL;
    AUTO_FREE char *modules = xasprintf("%s:.gitmodules", commit);
    if (check_repository(folder, commit, err) < 0)
        return -1;
    if (git_run(folder, ARGV("cat-file", "-e", modules), NULL, IGNORE_ERROR) < 0)
        return 0;
    if (git_run(folder, ARGV("-c", "core.quotePath=false", "ls-tree", "-r", "-d", commit), &entries, err) < 0)
        return -1;
    for (char *rest = entries, *name; (name = strsep(&rest, "\n"));) {
        const char *recorded = after_prefix(strsep(&name, "\t"), "160000 commit ");
        if (!recorded || !name)
            continue;
        if (*name == '"')
            return refuse(err, folder, "a submodule's path has a quote or control in it", name, "repeat");
        AUTO_FREE char *path = xasprintf("%s%s", prefix, name);
        if (!is_checked_out(root, path))
            continue;
        if (settings->submodules.count == SUBMODULES_MAX)
            return fail(err, ERR_TOO_LARGE, "clone mode takes at most %d submodules", SUBMODULES_MAX);
        settings->submodules.items[settings->submodules.count++] = (struct submodule){
            .path = record_copy_text(settings, path), record_copy_text(settings, recorded)};
    }
    return 0;
}

int source_check(struct repo *repo, struct error *err)
{
    struct repo_settings *settings = repo->settings;
    settings->submodules.items = record_allocate(settings, SUBMODULES_MAX * sizeof(struct submodule));
    if (find_submodules(repo->root, "", "HEAD", settings, err) < 0)
        return -1;
    FOR_EACH_ITEM(submodule, settings->submodules) {
        AUTO_FREE char *prefix = xasprintf("%s/", submodule->path);
        /* The path itself could turn into a link, when the user checks out a commit of the agent's. */
        AUTO_FREE char *git_dir = NULL;
        if (find_submodules(repo->root, prefix, submodule->commit, settings, err) < 0 ||
            git_run(repo->root, ARGV("-C", submodule->path, "rev-parse", "--absolute-git-dir"), &git_dir,
                    err) < 0)
            return -1;
        submodule->git_dir = record_copy_text(settings, git_dir);
    }
    return 0;
}
