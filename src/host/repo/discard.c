/* Refusing to delete a sandbox that holds work: what that is, and how to save it. */
#include "host/repo/tree.h"
#include "host/repo/work.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"
#include "model/status.h"

#include <sys/param.h>
#include <sys/stat.h>

#define SAVED_FOLDER "hutch-saved-"

/* So that all fits in an error's message and hint. */
enum {
    NAMES_MAX = 8,
    NAMES_BYTES = 280,
    TIPS_MAX = 2,
    COPIES_MAX = 2,
    PATH_BYTES = 100
};

static const struct {
    const char *key, *one, *many;
} lists[] = {
    [WORK_FILES] = {"files", "unsaved file", "unsaved files"},
    [WORK_STASHES] = {"stashes", "stash", "stashes"},
    [WORK_COMMITS] = {"commits", "commit", "commits"},
};

json_t *work_count(const struct work *work)
{
    json_t *counts = json_object();
    for (enum work_kind kind = 0; kind < WORK_KINDS; kind++)
        json_object_set_new(counts, lists[kind].key, json_integer((json_int_t)work->counts[kind]));
    return counts;
}

static char *name_of(const struct work_item *item)
{
    if (item->is_tag)
        return xasprintf("tag %s", item->title);
    return !item->id ? xstrdup(item->path)
                     : xasprintf(item->path ? "%.7s in %s" : "%.7s \"%.40s\"", item->id, item->title);
}

static void append_names(struct buf *words, const struct work *work, enum work_kind kind)
{
    size_t end = words->length + NAMES_BYTES, shown = 0;
    FOR_EACH_ITEM(item, *work) {
        if (item->kind != kind)
            continue;
        AUTO_FREE char *name = name_of(item);
        if (shown == NAMES_MAX || (shown > 0 && words->length + strlen(name) > end))
            break;
        buf_printf(words, "%s%.*s", shown++ ? ", " : " (", NAMES_BYTES, name);
    }
    if (shown < work->counts[kind])
        buf_printf(words, " and %zu more", work->counts[kind] - shown);
    buf_append_text(words, shown ? ")" : "");
}

char *work_in_words(const struct work *work, bool with_names)
{
    AUTO_BUF struct buf words = {0};
    for (enum work_kind kind = 0; kind < WORK_KINDS; kind++) {
        size_t count = work->counts[kind];
        if (count > 0)
            buf_printf(&words, "%s%zu %s", words.length ? ", " : "", count,
                       count == 1 ? lists[kind].one : lists[kind].many);
        if (with_names)
            append_names(&words, work, kind);
    }
    return buf_take(&words);
}

/* Fetching a commit brings its parents, and children are listed first. Returns whether any is on a branch. */
static bool append_tips(struct buf *refspecs, const struct work *work)
{
    AUTO_BUF struct buf covered = {0};
    int tips = 0;
    bool branches = false;
    FOR_EACH_ITEM(item, *work) {
        branches |= item->on_branch;
        if (item->path || item->on_branch)
            continue;
        if (!strstr(buf_text(&covered), item->id) && tips++ < TIPS_MAX)
            buf_printf(refspecs, " %s:%ssaved-%.7s", item->id, item->is_tag ? "refs/tags/" : "", item->id);
        buf_printf(&covered, " %s", item->parents ?: "");
    }
    return branches;
}

/* A fork has no remote, nor has a checkout that was made anew. Once a refspec is given, git no longer takes
 * the remote's own. */
static void append_fetch(struct buf *steps, const struct repo *repo, const struct work *work)
{
    AUTO_BUF struct buf refspecs = {0};
    bool branches = append_tips(&refspecs, work);
    if (!branches && refspecs.length == 0)
        return;
    bool has_remote = !repo->is_fork && clone_has_remote(repo);
    buf_printf(steps, "`git fetch %s%s", has_remote ? "sandbox-" : "--upload-pack='hutch repo serve' ",
               repo->sandbox);
    if (branches && (!has_remote || refspecs.length > 0))
        buf_printf(steps, " '+refs/heads/*:refs/remotes/sandbox-%s/*'", repo->sandbox);
    buf_printf(steps, "%s` in the checkout, ", buf_text(&refspecs));
}

/* Shortens `path` to the folder that also holds `other`, unless that is the root. */
static bool widen_to(char *path, const char *other)
{
    AUTO_FREE char *folder = xstrdup(path);
    while (*folder && !path_is_within(other, folder))
        *(strrchr(folder, '/') ?: folder) = '\0';
    if (*folder)
        path[strlen(folder)] = '\0';
    return *folder;
}

/* The hint may be pasted into a shell, so it takes only as much of a path as needs no quoting. */
static void shorten_to_plain(char *path)
{
    size_t plain = strspn(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@");
    if (!path[plain] && plain <= PATH_BYTES)
        return;
    char *slash = memrchr(path, '/', MIN(plain, PATH_BYTES));
    path[slash && slash > path ? slash - path : 0] = '\0';
}

/* The first number after `last` that gives a folder which the user's home lacks, so that no copy replaces
 * another. */
static int unused_number(int last)
{
    for (;;) {
        AUTO_FREE char *path = xasprintf("%s/" SAVED_FOLDER "%d", getenv("HOME") ?: "", ++last);
        if (lstat(path, &(struct stat){0}) < 0)
            return last;
    }
}

/* Returns whether there is anything to copy. A changed file may be a deleted one, so its folder is copied. */
static bool append_copy(struct buf *steps, const struct repo *repo, const struct work *work, bool is_stopped)
{
    AUTO_STRV char **folders = xcalloc(COPIES_MAX + 1, sizeof(char *));
    bool holds_all = true;
    FOR_EACH_ITEM(item, *work) {
        if (!item->path)
            continue;
        AUTO_FREE char *path = xstrdup(item->path);
        if (item->changed)
            *strrchr(path, '/') = '\0';
        size_t at = 0;
        while (folders[at] && !widen_to(folders[at], path))
            at++;
        if (at == COPIES_MAX)
            holds_all = false;
        else if (!folders[at])
            folders[at] = TAKE(path);
    }
    if (*folders && is_stopped)
        buf_printf(steps, "`hutch start %s`, ", repo->sandbox);
    int number = 0;
    for (char **folder = folders; *folder; folder++) {
        shorten_to_plain(*folder);
        number = unused_number(number);
        buf_printf(steps, "`hutch cp %s:%s ~/" SAVED_FOLDER "%d/`, ", repo->sandbox,
                   **folder ? *folder : "PATH", number);
    }
    buf_append_text(steps, holds_all ? "" : "likewise the others, ");
    return *folders;
}

static int refuse(const struct repo *repo, const struct work *work, bool is_stopped, struct error *err)
{
    AUTO_FREE char *words = work_in_words(work, true);
    if (!*words)
        return 0;
    AUTO_BUF struct buf steps = {0};
    append_fetch(&steps, repo, work);
    bool has_copies = append_copy(&steps, repo, work, is_stopped);
    fail(err, ERR_DENIED, "sandbox \"%s\" holds unfetched work: %s", repo->sandbox, words);
    return error_hint(err, "save it with %sand try again%s", buf_text(&steps),
                      has_copies ? ". Copied files count until you delete them inside, or add --force"
                                 : ". What is still listed then goes only with --force");
}

static int cannot_tell(const char *sandbox, struct error *err)
{
    error_prefix(err, "cannot tell whether sandbox \"%s\" holds unfetched work", sandbox);
    if (*err->hint)
        return -1;
    return error_hint(
        err,
        "look with `hutch shell %s`, and save its files with `hutch cp %s:/workspace ~/" SAVED_FOLDER
        "%d/`. After that, --force skips this check",
        sandbox, sandbox, unused_number(0));
}

static int settings_are_gone(const char *sandbox, struct error *err)
{
    fail(err, ERR_DENIED, "its settings are gone");
    return cannot_tell(sandbox, err);
}

/* Only git inside may read the clone, so a stopped sandbox runs for as long as that takes. */
int work_check_saved(const struct repo *repo, bool with_home, struct error *err)
{
    struct sandbox sandbox;
    AUTO_JSON json_t *before = NULL;
    AUTO_WORK struct work work = {0};
    if (!repo->settings && !repo->is_fork)
        return settings_are_gone(repo->sandbox, err);
    if (sandbox_status(repo->sandbox, &before, err) < 0 || repo_reach(repo, &sandbox, err) < 0)
        return cannot_tell(repo->sandbox, err);
    int result = work_find(repo, sandbox.keeper, with_home, &work, err);
    sandbox_release(&sandbox);
    RECORD_FROM(sandbox_status, status, before);
    bool is_stopped = streq(status.state, "stopped");
    if (is_stopped)
        sandbox_stop(repo->sandbox, IGNORE_ERROR);
    return result < 0 ? cannot_tell(repo->sandbox, err) : refuse(repo, &work, is_stopped, err);
}

int repo_check_removal(const char *name, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_REPO struct repo repo = {0};
    if (site_read(&site, name, IGNORE_ERROR) < 0 ||
        !(site.settings->repository || site.settings->forked_repository))
        return 0;
    /* What a replacement left under its staging name is a copy, or was checked before the swap. */
    if (*site.settings->name && !streq(site.settings->name, name))
        return 0;
    if (repo_open_sandbox(&repo, name, err) == 0)
        return work_check_saved(&repo, true, err);
    return err->code == ERR_NOT_FOUND ? settings_are_gone(name, err) : -1;
}
