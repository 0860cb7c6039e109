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

/* The lines of work.sh that are not files, each in its array of the result. */
static const struct kind {
    const char *word, *list;
    bool on_branch, is_nested;
} kinds[] = {
    {"commit", "commits", .on_branch = true},
    {"loose", "commits"},
    {"stash", "stashes"},
    {"nested", "commits", .is_nested = true},
    {"nested-stash", "stashes", .is_nested = true},
};

/* Objects, so that nothing is listed twice. */
struct report {
    json_t *files;   /* by path */
    json_t *commits; /* by id; stashes too */
    json_t *tags;    /* the names of annotated ones, by id */
};

static void report_clear(struct report *report)
{
    json_decref(report->files);
    json_decref(report->commits);
    json_decref(report->tags);
}

static bool is_object_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return !text[length] && (length == 40 || length == 64);
}

/* Another repository is one item: its .git comes first, and stands for its whole folder. */
static void add_file(json_t *files, char *path, bool changed)
{
    char *git = strstr(path, "/.git/");
    if (git)
        *git = '\0';
    for (char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (json_object_getn(files, path, (size_t)(slash - path)))
            return;
    if (!json_object_get(files, path))
        json_object_set_new_nocheck(files, path,
                                    json_pack("{s:o, s:o, s:b}", "name", json_text(path), "path",
                                              json_bytes(path), "changed", changed && !git));
}

static int add_commit(json_t *commits, const struct kind *kind, char *text, struct error *err)
{
    char *parents = strsep(&text, "\t");
    const char *id = strsep(&parents, " ");
    if (!text || !parents || !is_object_id(id))
        return fail(err, ERR_UNAVAILABLE, "git in the sandbox listed something that is not a commit");
    if (json_object_get(commits, id))
        return 0;
    if (json_object_size(commits) == COMMITS_MAX)
        return fail(err, ERR_TOO_LARGE, "it has over %d new commits", COMMITS_MAX);
    AUTO_FREE char *name = xasprintf(kind->is_nested ? "%.7s in %s" : "%.7s \"%.40s\"", id, text);
    return json_object_set_new(commits, id,
                               json_pack("{s:o, s:s, s:s, s:o, s:b, s:o*}", "name", json_text(name), "id", id,
                                         "list", kind->list, "parents", json_text(parents), "on_branch",
                                         kind->on_branch, "path", kind->is_nested ? json_bytes(text) : NULL));
}

static int add_line(struct report *report, char *line, struct error *err)
{
    const char *word = strsep(&line, " ");
    if (line && *line == '/' && (streq(word, "file") || streq(word, "changed"))) {
        add_file(report->files, line, streq(word, "changed"));
        return 0;
    }
    if (line && streq(word, "tag")) {
        const char *id = strsep(&line, " ");
        if (line && is_object_id(id))
            return json_object_set_new(report->tags, id, json_text(line));
        line = NULL;
    }
    FOR_EACH(kind, kinds)
        if (line && streq(word, kind->word))
            return add_commit(report->commits, kind, line, err);
    return fail(err, ERR_UNAVAILABLE, "the sandbox listed something that is neither a file nor a commit");
}

/* The lines of `git rev-list COMMITS... OPTIONS...` on the host, as the keys of `listed`. */
static int list_on_host(const struct repo *repo, json_t *commits, const char *const *options, json_t *listed,
                        struct error *err)
{
    static const char *const first[] = {"rev-list", "--ignore-missing"};
    AUTO_BUF struct buf argv = {0};
    AUTO_FREE char *output = NULL;
    buf_append(&argv, first, sizeof(first));
    const char *id;
    json_t *commit;
    json_object_foreach(commits, id, commit)
        buf_append(&argv, &id, sizeof(id));
    do
        buf_append(&argv, options, sizeof(*options));
    while (*options++);
    if (git_run(repo->git_dir, (const void *)argv.data, &output, err) < 0)
        return error_prefix(err, "cannot read %s", repo->git_dir);
    for (char *rest = output; (id = strsep(&rest, "\n"));)
        json_object_set_new(listed, id, json_true());
    return 0;
}

/* A commit that the host has, but that no ref there leads to, would be collected as garbage. */
static int add_unfetched(const struct repo *repo, json_t *commits, json_t *work, struct error *err)
{
    AUTO_JSON json_t *present = json_object();
    AUTO_JSON json_t *unreachable = json_object();
    if (repo->git_dir && json_object_size(commits) > 0 &&
        (list_on_host(repo, commits, ARGV("--no-walk", "--"), present, err) < 0 ||
         list_on_host(repo, commits, ARGV("--not", "--all", "--"), unreachable, err) < 0))
        return -1;
    const char *id;
    json_t *commit;
    json_object_foreach(commits, id, commit)
        if (!json_object_get(present, id) || json_object_get(unreachable, id))
            json_array_append(json_object_get(work, json_get_string(commit, "list", "")), commit);
    return 0;
}

static int add_unfetched_tags(const struct repo *repo, json_t *tags, json_t *work, struct error *err)
{
    AUTO_FREE char *on_host = NULL;
    if (repo->git_dir && json_object_size(tags) > 0 &&
        git_run(repo->git_dir, ARGV("for-each-ref", "--format=%(objectname)"), &on_host, err) < 0)
        return error_prefix(err, "cannot read %s", repo->git_dir);
    const char *id;
    for (char *rest = on_host; (id = strsep(&rest, "\n"));)
        json_object_del(tags, id);
    json_t *name;
    json_object_foreach(tags, id, name)
        json_array_append_new(
            json_object_get(work, "commits"),
            json_pack("{s:s+, s:s, s:b}", "name", "tag ", json_string_value(name), "id", id, "is_tag", true));
    return 0;
}

int work_find(const struct repo *repo, struct mux *keeper, bool with_home, json_t **work, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_FREE char *clone = NULL;
    if (site_read(&site, repo->sandbox, err) < 0 || repo_find_clone(repo, keeper, &clone, err) < 0)
        return -1;
    AUTO_FREE char *limit = xasprintf("%d", COMMITS_MAX + 1);
    AUTO_FREE char *mounts = inside_mounts(&site);
    AUTO_FREE char *output = NULL;
    const char *const *arguments =
        ARGV(limit, mounts, clone, *clone ? "" : repo->root ?: "", "workspace", "system", with_home ? "home" : NULL);
    if (inside_scripts(keeper, ARGV("scan.sh", "reflog.sh", "work.sh"), arguments, WORK_MS, &output, err) < 0)
        return -1;
    __attribute__((cleanup(report_clear))) struct report report = {json_object(), json_object(),
                                                                   json_object()};
    for (char *rest = output, *line; (line = strsep(&rest, "\n"));)
        if (*line && add_line(&report, line, err) < 0)
            return -1;
    AUTO_JSON json_t *found = json_pack("{s:[], s:[], s:[]}", "files", "stashes", "commits");
    const char *path;
    json_t *file;
    json_object_foreach(report.files, path, file)
        json_array_append(json_object_get(found, "files"), file);
    if (add_unfetched(repo, report.commits, found, err) < 0 ||
        add_unfetched_tags(repo, report.tags, found, err) < 0)
        return -1;
    *work = TAKE(found);
    return 0;
}

int work_record_given(const char *sandbox, struct mux *keeper, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, sandbox, err) < 0)
        return -1;
    AUTO_FREE char *mounts = inside_mounts(&site);
    return inside_scripts(keeper, ARGV("scan.sh", "given.sh"), ARGV(mounts), WORK_MS, NULL, err);
}
