/* Refusing to delete a sandbox that holds work: what that is, and how to save it. */
#include "host/repo/tree.h"
#include "host/repo/work.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"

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
    {"files", "unsaved file", "unsaved files"},
    {"stashes", "stash", "stashes"},
    {"commits", "commit", "commits"},
};

json_t *work_count(const json_t *work)
{
    json_t *counts = json_object();
    FOR_EACH(list, lists)
        json_object_set_new(counts, list->key,
                            json_integer((json_int_t)json_array_size(json_object_get(work, list->key))));
    return counts;
}

static void append_names(struct buf *words, const json_t *items)
{
    size_t end = words->length + NAMES_BYTES, shown = 0;
    for (; shown < MIN(json_array_size(items), NAMES_MAX); shown++) {
        const char *name = json_get_string(json_array_get(items, shown), "name", "");
        if (shown > 0 && words->length + strlen(name) > end)
            break;
        buf_printf(words, "%s%.*s", shown ? ", " : " (", NAMES_BYTES, name);
    }
    if (shown < json_array_size(items))
        buf_printf(words, " and %zu more", json_array_size(items) - shown);
    buf_append_text(words, shown ? ")" : "");
}

char *work_in_words(const json_t *counts, const json_t *work)
{
    AUTO_BUF struct buf words = {0};
    FOR_EACH(list, lists) {
        long long count = json_get_integer(counts, list->key, 0);
        if (count > 0)
            buf_printf(&words, "%s%lld %s", words.length ? ", " : "", count,
                       count == 1 ? list->one : list->many);
        append_names(&words, json_object_get(work, list->key));
    }
    return buf_take(&words);
}

/* Fetching a commit brings its parents, and children are listed first. */
static void append_tips(struct buf *refspecs, const json_t *items)
{
    AUTO_BUF struct buf covered = {0};
    int tips = 0;
    size_t index;
    json_t *item;
    json_array_foreach(items, index, item) {
        const char *id = json_get_string(item, "id", NULL);
        if (!id || json_get_bool(item, "on_branch") || json_object_get(item, "path"))
            continue;
        if (!strstr(buf_text(&covered), id) && tips++ < TIPS_MAX)
            buf_printf(refspecs, " %s:%ssaved-%.7s", id, json_get_bool(item, "is_tag") ? "refs/tags/" : "",
                       id);
        buf_printf(&covered, " %s", json_get_string(item, "parents", ""));
    }
}

static bool any_is(const json_t *items, const char *key)
{
    for (size_t i = 0; i < json_array_size(items); i++)
        if (json_get_bool(json_array_get(items, i), key))
            return true;
    return false;
}

/* A fork has no remote, nor has a checkout that was made anew. Once a refspec is given, git no longer takes
 * the remote's own. */
static void append_fetch(struct buf *steps, const struct repo *repo, const json_t *items)
{
    AUTO_BUF struct buf refspecs = {0};
    append_tips(&refspecs, items);
    bool branches = any_is(items, "on_branch");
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
static bool append_copy(struct buf *steps, const struct repo *repo, const json_t *items, bool is_stopped)
{
    AUTO_STRV char **folders = xcalloc(COPIES_MAX + 1, sizeof(char *));
    bool holds_all = true;
    size_t index;
    json_t *item;
    json_array_foreach(items, index, item) {
        AUTO_FREE char *path = json_to_bytes(json_object_get(item, "path"));
        if (!path)
            continue;
        if (json_get_bool(item, "changed"))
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

static int refuse(const struct repo *repo, const json_t *work, bool is_stopped, struct error *err)
{
    AUTO_JSON json_t *counts = work_count(work);
    AUTO_FREE char *words = work_in_words(counts, work);
    if (!*words)
        return 0;
    AUTO_JSON json_t *items = json_array();
    AUTO_BUF struct buf steps = {0};
    FOR_EACH(list, lists)
        json_array_extend(items, json_object_get(work, list->key));
    append_fetch(&steps, repo, items);
    bool has_copies = append_copy(&steps, repo, items, is_stopped);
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
    struct error ignored;
    struct sandbox sandbox;
    AUTO_JSON json_t *before = NULL;
    AUTO_JSON json_t *work = NULL;
    if (!repo->settings && !repo->is_fork)
        return settings_are_gone(repo->sandbox, err);
    if (sandbox_status(repo->sandbox, &before, err) < 0 || repo_reach(repo, &sandbox, err) < 0)
        return cannot_tell(repo->sandbox, err);
    int result = work_find(repo, sandbox.keeper, with_home, &work, err);
    sandbox_release(&sandbox);
    bool is_stopped = streq(json_get_string(before, "state", ""), "stopped");
    if (is_stopped)
        sandbox_stop(repo->sandbox, &ignored);
    return result < 0 ? cannot_tell(repo->sandbox, err) : refuse(repo, work, is_stopped, err);
}

int repo_check_removal(const char *name, struct error *err)
{
    struct error ignored;
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_REPO struct repo repo = {0};
    if (site_read(&site, name, &ignored) < 0 ||
        !(json_object_get(site.config, "repository") || json_object_get(site.config, "forked_repository")))
        return 0;
    /* What a replacement left under its staging name is a copy, or was checked before the swap. */
    if (!streq(json_get_string(site.config, "name", name), name))
        return 0;
    if (repo_open_sandbox(&repo, name, err) == 0)
        return work_check_saved(&repo, true, err);
    return err->code == ERR_NOT_FOUND ? settings_are_gone(name, err) : -1;
}
