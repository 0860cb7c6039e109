#include "host/repo/repo.h"

#include "host/placement/host_program.h"
#include "host/repo/git.h"
#include "host/repo/inside.h"
#include "host/repo/staging.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SETTINGS_VERSION = 1,
    FIND_MS = 60000
};

static int open_settings_folder(bool create, struct error *err)
{
    const char *root = store_root(err);
    AUTO_FREE char *path = root ? xasprintf("%s/repos", root) : NULL;
    if (!path || (create && make_folders(AT_FDCWD, path, 0700, err) < 0))
        return -1;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? fail_errno(err, "cannot open %s", path) : fd;
}

struct repo_settings *repo_settings_new(const json_t *json)
{
    struct repo_settings *settings = NEW(struct repo_settings);
    record_read(&repo_settings_record, json, settings, NULL);
    return settings;
}

void repo_settings_free(struct repo_settings *settings)
{
    if (settings)
        record_clear(settings);
    free(settings);
}

/* Leaves *settings NULL if there are none. */
static int load_settings(const char *sandbox, struct repo_settings **settings, struct error *err)
{
    AUTO_JSON json_t *json = NULL;
    AUTO_FREE char *name = xasprintf("%s.json", sandbox);
    AUTO_FD int folder = open_settings_folder(false, err);
    if (folder >= 0 && json_read_file(folder, name, SETTINGS_VERSION, &json, err) == 0)
        *settings = repo_settings_new(json);
    if (json || err->code == ERR_NOT_FOUND)
        return 0;
    if (*err->hint)
        return -1;
    return error_hint(err,
                      "repair repos/%s in Hutch's state folder, or move it aside and repeat the `hutch repo "
                      "setup` that made the sandbox, which keeps its files",
                      name);
}

int repo_save_to(const struct repo *repo, int folder, const char *name, struct error *err)
{
    repo->settings->version = SETTINGS_VERSION;
    AUTO_JSON json_t *json = record_write(&repo_settings_record, repo->settings);
    return json_write_file(folder, name, json, true, err);
}

int repo_save(const struct repo *repo, struct error *err)
{
    AUTO_FREE char *name = xasprintf("%s.json", repo->sandbox);
    AUTO_FD int folder = open_settings_folder(true, err);
    return folder < 0 ? -1 : repo_save_to(repo, folder, name, err);
}

int repo_save_from(struct repo *repo, int folder, const char *name, struct error *err)
{
    AUTO_FREE char *own = xasprintf("%s.json", repo->sandbox);
    AUTO_FD int repos = open_settings_folder(true, err);
    if (repos < 0)
        return -1;
    if (renameat(folder, name, repos, own) < 0 || fsync(repos) < 0)
        return fail_errno(err, "cannot store repos/%s", own);
    return repo_reload(repo, err);
}

int repo_reload(struct repo *repo, struct error *err)
{
    repo_settings_free(TAKE(repo->settings));
    return load_settings(repo->sandbox, &repo->settings, err);
}

int repo_forget(const struct repo *repo, struct error *err)
{
    AUTO_FREE char *name = xasprintf("%s.json", repo->sandbox);
    AUTO_FD int folder = open_settings_folder(true, err);
    return folder < 0 || (file_remove(folder, name, err) < 0 && err->code != ERR_NOT_FOUND) ? -1 : 0;
}

static json_t *load_all_settings(void)
{
    AUTO_FD int folder = open_settings_folder(false, IGNORE_ERROR);
    AUTO_FREE char *pattern = xasprintf("/proc/self/fd/%d/*.json", folder);
    json_t *all = json_array();
    glob_t files = {0};
    glob(pattern, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_JSON json_t *settings = NULL;
        if (json_read_file(AT_FDCWD, files.gl_pathv[i], SETTINGS_VERSION, &settings, IGNORE_ERROR) == 0)
            json_array_append(all, settings);
    }
    globfree(&files);
    return all;
}

/* Which checkout we are in is not known until git has run, so those of all repositories count. */
static void distrust_direct_mounts(void)
{
    AUTO_JSON json_t *all = load_all_settings(), *mounts = json_array();
    for (size_t i = 0; i < json_array_size(all); i++) {
        RECORD_FROM(repo_settings, settings, json_array_get(all, i));
        FOR_EACH_STRING(folder, settings.mounted)
            json_array_append_new(mounts, RECORD_JSON(mount_config, .source = *folder, *folder, true));
    }
    AUTO_JSON json_t *config = json_pack("{s:O}", "mounts", mounts);
    AUTO_SITE struct site site = SITE_INIT;
    site_configure(&site, config, NULL);
    AUTO_FREE char *path = search_path_for(&site, getenv("PATH"), "git");
    setenv("PATH", path, 1);
}

static int find_checkout(struct repo *repo, struct error *err)
{
    distrust_direct_mounts();
    AUTO_FREE char *answer = NULL;
    if (git_run(NULL,
                ARGV("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir",
                     "--show-prefix"),
                &answer, err) < 0) {
        if (!strstr(err->message, "not a git repository") &&
            !strstr(err->message, "must be run in a work tree"))
            return -1;
        fail(err, ERR_NOT_FOUND, "this folder is not in the working tree of a git repository");
        return error_hint(err, "run `hutch repo` in a checkout");
    }
    char *rest = answer;
    const char *root = strsep(&rest, "\n"), *git_dir = strsep(&rest, "\n");
    if (!rest || strchr(rest, '\n'))
        return fail(err, ERR_INVALID_ARGUMENT, "the path of this checkout has a line break in it");
    repo->root = xstrdup(root);
    repo->git_dir = xstrdup(git_dir);
    repo->prefix = xstrdup(rest);
    return 0;
}

/* An insteadOf rule may expand a short name, or lead from the real name to a local mirror. */
static int read_origin(struct remote *remote, struct error *err)
{
    AUTO_FREE char *expanded = NULL;
    AUTO_FREE char *written = NULL;
    if (git_run(NULL, ARGV("remote", "get-url", "origin"), &expanded, err) < 0) {
        if (!strstr(err->message, "No such remote"))
            return -1;
        fail(err, ERR_NOT_FOUND, "this checkout has no remote \"origin\", which is how Hutch knows it");
        return error_hint(err, "git remote add origin https://github.com/OWNER/NAME");
    }
    if (remote_parse(expanded, remote, err) == 0 ||
        (git_run(NULL, ARGV("config", "--get", "remote.origin.url"), &written, IGNORE_ERROR) == 0 &&
         remote_parse(written, remote, IGNORE_ERROR) == 0))
        return 0;
    error_prefix(err, "the remote \"origin\" names no repository on GitHub");
    return error_hint(err, "git remote set-url origin https://github.com/OWNER/NAME");
}

/* The settings that were made in this checkout, under whatever origin; or NULL. */
static struct repo_settings *find_stored(const struct repo *repo)
{
    AUTO_JSON json_t *all = load_all_settings();
    for (size_t i = 0; i < json_array_size(all); i++) {
        RECORD_FROM(repo_settings, settings, json_array_get(all, i));
        if (streq(settings.git_dir, repo->git_dir))
            return repo_settings_new(json_array_get(all, i));
    }
    return NULL;
}

static void take_names(struct repo *repo)
{
    free(repo->label);
    free(repo->sandbox);
    repo->label = remote_label(&repo->remote);
    repo->sandbox = remote_sandbox_name(&repo->remote);
}

static int take_remote(struct repo *repo, struct error *err)
{
    AUTO_FREE char *url = xasprintf("https://%s", repo->settings->repository);
    if (remote_parse(url, &repo->remote, err) < 0)
        return fail(err, ERR_INTERNAL, "the settings in repos/ of Hutch's state folder name no repository");
    take_names(repo);
    return 0;
}

static bool has_moved(const struct repo *repo)
{
    return access(repo->settings->git_dir, F_OK) < 0;
}

static int refuse_second_checkout(const struct repo *repo, struct error *err)
{
    fail(err, ERR_ALREADY_EXISTS, "%s was set up from another checkout, %s", repo->label,
         repo->settings->root);
    if (has_moved(repo))
        return error_hint(err, "that has gone: move it back, or run `hutch repo setup --replace` here");
    return error_hint(err, "work there, or in a `git worktree` of it");
}

static int open_by_origin(struct repo *repo, struct error *err)
{
    if (read_origin(&repo->remote, err) < 0)
        return -1;
    take_names(repo);
    return load_settings(repo->sandbox, &repo->settings, err);
}

int repo_open(struct repo *repo, bool may_have_moved, struct error *err)
{
    if (find_checkout(repo, err) < 0 || open_by_origin(repo, err) < 0)
        return -1;
    if (repo->settings && streq(repo->settings->repository, repo->label))
        return streq(repo->settings->git_dir, repo->git_dir) || (may_have_moved && has_moved(repo))
                   ? 0
                   : refuse_second_checkout(repo, err);
    if (!repo->settings && !(repo->settings = find_stored(repo)))
        return 0;
    fail(err, ERR_ALREADY_EXISTS, "origin is now %s, but this checkout was set up for %s", repo->label,
         repo->settings->repository);
    return error_hint(err,
                      "put origin back, and use another clone for the new one. To give up the old sandbox "
                      "instead, `hutch repo remove` first checks it for unsaved work");
}

static int not_set_up(const struct repo *repo, struct error *err)
{
    fail(err, ERR_NOT_FOUND, "%s has no sandbox yet", repo->label);
    return error_hint(err, "hutch repo setup");
}

int repo_open_ready(struct repo *repo, struct error *err)
{
    if (repo_open(repo, false, err) < 0 || staging_settle_if_idle(repo, err) < 0)
        return -1;
    if (!repo->settings || !repo->settings->unfinished)
        return repo->settings ? 0 : not_set_up(repo, err);
    fail(err, ERR_UNAVAILABLE, "the last set-up of %s did not finish", repo->label);
    return error_hint(err, "hutch repo setup");
}

int repo_open_as_stored(struct repo *repo, struct error *err)
{
    if (find_checkout(repo, err) < 0)
        return -1;
    if ((repo->settings = find_stored(repo)))
        return take_remote(repo, err);
    if (open_by_origin(repo, err) < 0)
        return -1;
    if (!repo->settings)
        return not_set_up(repo, err);
    return has_moved(repo) ? 0 : refuse_second_checkout(repo, err);
}

int repo_open_sandbox(struct repo *repo, const char *sandbox, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    site_read(&site, sandbox, IGNORE_ERROR);
    const char *original = site.settings->forked_repository;
    repo->is_fork = original != NULL;
    distrust_direct_mounts();
    if (load_settings(original ?: sandbox, &repo->settings, err) < 0)
        return -1;
    if (repo->settings) {
        repo->root = xstrdup(repo->settings->root);
        repo->git_dir = xstrdup(repo->settings->git_dir);
        repo->prefix = xstrdup("");
        if (take_remote(repo, err) < 0)
            return -1;
    } else if (original) {
        find_checkout(repo, IGNORE_ERROR);
    } else {
        return fail(err, ERR_NOT_FOUND, "sandbox \"%s\" belongs to no repository", sandbox);
    }
    free(repo->sandbox);
    repo->sandbox = xstrdup(sandbox);
    return repo->is_fork ? 0 : staging_settle_if_idle(repo, err);
}

void repo_close(struct repo *repo)
{
    free(repo->label);
    free(repo->sandbox);
    free(repo->root);
    free(repo->git_dir);
    free(repo->prefix);
    repo_settings_free(repo->settings);
    *repo = (struct repo){0};
}

bool repo_is_direct(const struct repo *repo)
{
    return repo->settings && streq(repo->settings->mode, "direct");
}

int repo_reach(const struct repo *repo, struct sandbox *sandbox, struct error *err)
{
    AUTO_JSON json_t *fixed = repo->is_fork ? NULL : json_pack("{s:s}", "repository", repo->label);
    AUTO_JSON json_t *no_options = json_object();
    const struct sandbox_wish wish = {repo->sandbox, .options = no_options, .fixed = fixed, .existing = true};
    if (sandbox_acquire(sandbox, &wish, err) == 0)
        return 0;
    return err->code == ERR_NOT_FOUND ? error_hint(err, "hutch repo setup") : -1;
}

/* A direct mount keeps the host's path, as the links between worktrees are absolute. */
char *repo_inside(const struct repo *repo)
{
    return repo_is_direct(repo) ? xstrdup(repo->root)
                                : xasprintf("/workspace/%s", strrchr(repo->label, '/') + 1);
}

/* The original of a fork may have changed its mode since, or gone. */
int repo_find_clone(const struct repo *repo, struct mux *keeper, char **folder, struct error *err)
{
    if (repo->is_fork && (!repo->settings || repo_is_direct(repo)))
        return inside_script(keeper, ARGV("clone-find.sh"), ARGV(NULL), FIND_MS, folder, err);
    *folder = repo_is_direct(repo) ? xstrdup("") : repo_inside(repo);
    return 0;
}
