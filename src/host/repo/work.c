/* Finds the work that only the sandbox has. What the sandbox reports is hostile. */
#include "host/repo/work.h"

#include "host/repo/git.h"
#include "host/repo/inside.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"

enum {
    WORK_MS = 5 * 60 * 1000,
    COMMITS_MAX = 10000 /* as arguments, they stay well within the kernel's limit */
};

/* The lines of work.sh that are commits. */
static const struct kind {
    const char *word;
    enum work_kind kind;
    bool on_branch, is_nested;
} kinds[] = {
    {"commit", WORK_COMMITS, .on_branch = true},
    {"loose", WORK_COMMITS},
    {"stash", WORK_STASHES},
    {"nested", WORK_COMMITS, .is_nested = true},
    {"nested-stash", WORK_STASHES, .is_nested = true},
};

/* The work so far, and sets of paths and ids, so that nothing is listed twice. */
struct report {
    struct buf items;
    json_t *files, *commits, *tags;
};

static void add_item(struct report *report, json_t *set, const char *key, struct work_item item)
{
    if (json_object_get(set, key))
        return;
    json_object_set_new_nocheck(set, key, json_true());
    buf_append(&report->items, &item, sizeof(item));
}

static bool is_object_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return !text[length] && (length == 40 || length == 64);
}

/* Another repository is one item: its .git comes first, and stands for its whole folder. */
static void add_file(struct report *report, char *path, bool changed)
{
    char *git = strstr(path, "/.git/");
    if (git)
        *git = '\0';
    for (char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (json_object_getn(report->files, path, (size_t)(slash - path)))
            return;
    add_item(report, report->files, path, (struct work_item){WORK_FILES, path, .changed = changed && !git});
}

static int add_commit(struct report *report, const struct kind *kind, char *text, struct error *err)
{
    char *parents = strsep(&text, "\t");
    const char *id = strsep(&parents, " ");
    if (!text || !parents || !is_object_id(id))
        return fail(err, ERR_UNAVAILABLE, "git in the sandbox listed something that is not a commit");
    add_item(report, report->commits, id,
             (struct work_item){kind->kind, kind->is_nested ? text : NULL, id, parents, text,
                                .on_branch = kind->on_branch});
    if (json_object_size(report->commits) > COMMITS_MAX)
        return fail(err, ERR_TOO_LARGE, "it has over %d new commits", COMMITS_MAX);
    return 0;
}

static int add_line(struct report *report, char *line, struct error *err)
{
    const char *word = strsep(&line, " ");
    if (line && *line == '/' && (streq(word, "file") || streq(word, "changed"))) {
        add_file(report, line, streq(word, "changed"));
        return 0;
    }
    if (line && streq(word, "tag")) {
        const char *id = strsep(&line, " ");
        if (line && is_object_id(id)) {
            add_item(report, report->tags, id,
                     (struct work_item){WORK_COMMITS, .id = id, .title = line, .is_tag = true});
            return 0;
        }
        line = NULL;
    }
    FOR_EACH(kind, kinds)
        if (line && streq(word, kind->word))
            return add_commit(report, kind, line, err);
    return fail(err, ERR_UNAVAILABLE, "the sandbox listed something that is neither a file nor a commit");
}

/* Adds the lines of `git COMMAND... COMMITS... OPTIONS...` on the host to `listed`, or removes them. */
static int list_on_host(const struct repo *repo, const char *const *command, json_t *commits,
                        const char *const *options, json_t *listed, bool remove, struct error *err)
{
    AUTO_BUF struct buf argv = {0};
    AUTO_FREE char *output = NULL;
    buf_append(&argv, command, strv_length(command) * sizeof(*command));
    const char *id;
    json_t *commit;
    json_object_foreach(commits, id, commit)
        buf_append(&argv, &id, sizeof(id));
    buf_append(&argv, options, (strv_length(options) + 1) * sizeof(*options));
    if (git_run(repo->git_dir, (const void *)argv.data, &output, err) < 0)
        return error_prefix(err, "cannot read %s", repo->git_dir);
    for (char *rest = output; (id = strsep(&rest, "\n"));)
        remove ? json_object_del(listed, id) : json_object_set_new(listed, id, json_true());
    return 0;
}

/* A commit that the host has, but that no ref there leads to, stays: it would be collected as garbage. */
static int drop_fetched(const struct repo *repo, struct report *report, struct error *err)
{
    const char *const *list = ARGV("rev-list", "--ignore-missing");
    AUTO_JSON json_t *all = json_copy(report->commits);
    if (json_object_size(all) > 0 &&
        (list_on_host(repo, list, all, ARGV("--no-walk", "--"), report->commits, true, err) < 0 ||
         list_on_host(repo, list, all, ARGV("--not", "--all", "--"), report->commits, false, err) < 0))
        return -1;
    if (json_object_size(report->tags) == 0)
        return 0;
    return list_on_host(repo, ARGV("for-each-ref"), NULL, ARGV("--format=%(objectname)"), report->tags, true,
                        err);
}

static int read_listing(const struct repo *repo, struct work *work, struct error *err)
{
    AUTO_JSON json_t *files = json_object(), *commits = json_object(), *tags = json_object();
    struct report report = {.files = files, commits, tags};
    int result = 0;
    for (char *rest = work->listing, *line; result == 0 && (line = strsep(&rest, "\n"));)
        result = *line ? add_line(&report, line, err) : 0;
    size_t listed = report.items.length / sizeof(*work->items);
    AUTO_FREE struct work_item *all = (void *)buf_take(&report.items);
    if (result < 0 || (repo->git_dir && drop_fetched(repo, &report, err) < 0))
        return -1;

    work->items = xcalloc(listed + 1, sizeof(*all));
    for (enum work_kind kind = 0; kind < WORK_KINDS; kind++)
        for (const struct work_item *item = all; item < all + listed; item++)
            if (item->kind == kind &&
                (!item->id || json_object_get(item->is_tag ? tags : commits, item->id))) {
                work->counts[kind]++;
                work->items[work->count++] = *item;
            }
    return 0;
}

void work_clear(struct work *work)
{
    free(work->listing);
    free(work->items);
}

/* Where the sandbox has mounts, each between line breaks, for a script. */
static int list_mounts(const char *sandbox, struct buf *targets, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, sandbox, err) < 0)
        return -1;
    buf_append_text(targets, "\n");
    FOR_EACH_ITEM(mount, site.settings->mounts)
        buf_printf(targets, "%s\n", mount->target);
    return 0;
}

int work_find(const struct repo *repo, struct mux *keeper, bool with_home, struct work *work,
              struct error *err)
{
    AUTO_BUF struct buf mounts = {0};
    AUTO_FREE char *clone = NULL;
    if (list_mounts(repo->sandbox, &mounts, err) < 0 || repo_find_clone(repo, keeper, &clone, err) < 0)
        return -1;
    AUTO_FREE char *limit = xasprintf("%d", COMMITS_MAX + 1);

    const char *const *arguments =
        ARGV(limit, mounts.data, clone, *clone ? "" : repo->root ?: "", "workspace", "system", with_home ? "home" : NULL);
    return inside_script(keeper, ARGV("scan.sh", "reflog.sh", "work.sh"), arguments, WORK_MS, &work->listing,
                         err)
               ?: read_listing(repo, work, err);
}

int work_record_given(const char *sandbox, struct mux *keeper, struct error *err)
{
    AUTO_BUF struct buf mounts = {0};
    return list_mounts(sandbox, &mounts, err)
               ?: inside_script(keeper, ARGV("scan.sh", "given.sh"), ARGV(mounts.data), WORK_MS, NULL, err);
}
