/* Counts the work that only the sandbox's clone has. What the sandbox reports is hostile. */
#include "base/text.h"
#include "repo/git.h"
#include "repo/inside.h"
#include "repo/tree.h"

enum {
    WORK_MS = 60000,
    COMMITS_MAX = 10000 /* as arguments, they stay well within the kernel's limit */
};

static bool is_object_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");
    return !text[length] && (length == 40 || length == 64);
}

/* Counts the lines of `git rev-list COMMITS... OPTIONS...` on the host. */
static int count_listed(const struct repo *repo, const struct buf *commits, const char *const *options,
                        int64_t *count, struct error *err)
{
    static const char *const first[] = {"rev-list", "--ignore-missing"};
    AUTO_BUF struct buf argv = {0};
    AUTO_FREE char *listed = NULL;
    buf_append(&argv, first, sizeof(first));
    buf_append(&argv, commits->data, commits->length);
    do
        buf_append(&argv, options, sizeof(*options));
    while (*options++);
    if (git_run(repo->git_dir, (const void *)argv.data, &listed, err) < 0)
        return error_prefix(err, "cannot read %s", repo->git_dir);
    *count = *listed != '\0';
    for (const char *at = listed; *at; at++)
        *count += *at == '\n';
    return 0;
}

/* A commit that the host has, but that no ref there leads to, would be collected as garbage. */
static int count_lacking(const struct repo *repo, char *lines, int64_t *lacking, struct error *err)
{
    AUTO_BUF struct buf commits = {0};
    int64_t count = 0, present = 0, unreachable = 0;
    for (const char *line; (line = strsep(&lines, "\n")) && *line; count++) {
        if (!is_object_id(line))
            return fail(err, ERR_UNAVAILABLE, "git in the sandbox listed something that is not a commit");
        if (count == COMMITS_MAX)
            return fail(err, ERR_TOO_LARGE, "it has over %d new commits", COMMITS_MAX);
        buf_append(&commits, &line, sizeof(line));
    }
    if (count > 0 && (count_listed(repo, &commits, ARGV("--no-walk", "--"), &present, err) < 0 ||
                      count_listed(repo, &commits, ARGV("--not", "--all", "--"), &unreachable, err) < 0))
        return -1;
    *lacking = count - present + unreachable;
    return 0;
}

int work_count(const struct repo *repo, struct mux *keeper, json_t **work, struct error *err)
{
    AUTO_FREE char *folder = repo_inside(repo);
    AUTO_FREE char *limit = xasprintf("%d", COMMITS_MAX + 1);
    AUTO_FREE char *report = NULL;
    int64_t files = 0, stashes = 0, commits = 0;
    if (inside_script(keeper, "work.sh", ARGV(folder, limit), WORK_MS, &report, err) < 0)
        return -1;
    if (!*report && !json_get_bool(repo->settings, "unfinished"))
        return fail(err, ERR_NOT_FOUND, "%s is no longer there", folder);
    char *rest = report;
    if (*report && (parse_integer(strsep(&rest, "\n"), 0, INT32_MAX, &files, err) < 0 ||
                    parse_integer(strsep(&rest, "\n") ?: "", 0, INT32_MAX, &stashes, err) < 0 ||
                    count_lacking(repo, rest, &commits, err) < 0))
        return -1;
    *work = json_pack("{s:I, s:I, s:I}", "files", (json_int_t)files, "stashes", (json_int_t)stashes,
                      "commits", (json_int_t)commits);
    return 0;
}

char *work_in_words(const json_t *work)
{
    static const struct {
        const char *key, *one, *many;
    } kinds[] = {
        {"files", "uncommitted file", "uncommitted files"},
        {"stashes", "stash", "stashes"},
        {"commits", "commit", "commits"},
    };
    AUTO_BUF struct buf words = {0};
    FOR_EACH(kind, kinds) {
        long long count = json_get_integer(work, kind->key, 0);
        if (count > 0)
            buf_printf(&words, "%s%lld %s", words.length ? ", " : "", count,
                       count == 1 ? kind->one : kind->many);
    }
    return buf_take(&words);
}
