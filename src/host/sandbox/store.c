#include "host/sandbox/store.h"

#include "host/sandbox/lease.h"
#include "host/secret_store/store.h"
#include "lib/base/file.h"
#include "model/operations/operations.h"
#include "model/status.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

int store_list(char ***names, struct error *err)
{
    const char *root = store_root(err);
    if (!root)
        return -1;
    AUTO_FREE char *path = xasprintf("%s/sandboxes", root);
    AUTO_STRV char **all = NULL;
    if (list_names(AT_FDCWD, path, &all) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot list %s", path);
    char **kept = all;
    for (char **next = all; *next; next++) {
        AUTO_FREE char *name = TAKE(*next);
        if (check_name(name, IGNORE_ERROR) == 0)
            *kept++ = TAKE(name);
    }
    *names = TAKE(all);
    return 0;
}

int store_make_artifacts_dir(const struct site *site, struct error *err)
{
    for (int64_t number = 2;; number++) {
        AUTO_FREE char *path = store_artifacts_dir(site);
        /* An empty folder is nobody's. Any other failure is for make_folders() to report. */
        if (rmdir(path) == 0 || (errno != ENOTEMPTY && errno != EEXIST))
            return make_folders(AT_FDCWD, path, 0700, err);
        struct config changed = *site->settings;
        changed.artifacts = number;
        site_amend(site, &changed);
    }
}

static char *site_path(const struct site *site)
{
    return xasprintf("%s/sandboxes/%s", site->state_root, site->name);
}

int site_open(struct site *site, const char *name, bool create, struct error *err)
{
    *site = (struct site){.name = name, .dir_fd = -1, .state_root = store_root(err)};
    site_configure(site, NULL, NULL);
    if (!site->state_root || check_name(name, err) < 0)
        return -1;
    AUTO_FREE char *path = site_path(site);
    do {
        if (create && make_folders(AT_FDCWD, path, 0700, err) < 0)
            return error_hint(err, "set HUTCH_HOME to a folder that you can write");
        site->dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    } while (site->dir_fd < 0 && errno == ENOENT && create);
    if (site->dir_fd < 0)
        return errno == ENOENT ? fail_no_such_sandbox(name, err) : fail_errno(err, "cannot open %s", path);

    /* Another user's sandbox.json would choose what we mount and run. */
    struct stat info;
    if (fstat(site->dir_fd, &info) == 0 && info.st_uid != geteuid()) {
        fail(err, ERR_DENIED, "%s belongs to another user", path);
        return error_hint(err, "run Hutch as that user, or set HUTCH_HOME to a folder of your own");
    }
    return 0;
}

int site_open_locked(struct site *site, const char *name, bool create, unsigned wait_seconds,
                     struct error *err)
{
    for (;;) {
        if (site_open(site, name, create, err) < 0)
            return -1;
        int result = flock(site->dir_fd, LOCK_EX | LOCK_NB);
        if (result < 0 && wait_seconds > 0) {
            interrupt_after(wait_seconds);
            result = flock(site->dir_fd, LOCK_EX);
            alarm(0);
        }
        if (result < 0)
            return fail(err, ERR_TIMEOUT,
                        "another command is still starting, stopping or removing sandbox \"%s\"", name);

        /* Whoever held the lock may have removed the folder. */
        AUTO_FREE char *path = site_path(site);
        struct stat held, named;
        if (fstat(site->dir_fd, &held) == 0 && lstat(path, &named) == 0 && held.st_ino == named.st_ino)
            return 0;
        site_finish(site);
    }
}

int site_read(struct site *site, const char *name, struct error *err)
{
    return site_open(site, name, false, err) < 0 ? -1 : site_load(site, err);
}

static int empty_folder(const struct site *site, struct error *err)
{
    AUTO_STRV char **names = NULL;
    if (list_names(site->dir_fd, ".", &names) < 0)
        return fail_errno(err, "cannot list the folder of sandbox \"%s\"", site->name);
    for (char **name = names; *name; name++)
        if (remove_tree(site->dir_fd, *name, err) < 0)
            return -1;
    return 0;
}

int site_erase(const struct site *site, bool keep_folder, struct error *err)
{
    const struct placement *placement = site_placement(site, err);
    /* Only the configuration says where the rest is, so it stays if that cannot be removed. */
    if (placement && !site_provides(site, PROVIDES_STATE_HERE) && placement->remove(site, err) < 0)
        return -1;
    /* Early, so that no later sandbox inherits them. Those set for one that is yet to be made stay. */
    if (faccessat(site->dir_fd, CONFIG_FILE, F_OK, 0) == 0 &&
        secrets_remove_all(site->state_root, site->name, err) < 0)
        return -1;
    /* With its configuration gone the sandbox no longer exists, wherever this is interrupted. */
    if (unlinkat(site->dir_fd, CONFIG_FILE, 0) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot remove sandbox \"%s\"", site->name);
    if (!placement || placement->remove(site, err) < 0)
        return -1;
    if (keep_folder)
        return empty_folder(site, err);
    AUTO_FREE char *artifacts = store_artifacts_dir(site);
    rmdir(artifacts);
    AUTO_FREE char *path = site_path(site);
    return remove_tree(AT_FDCWD, path, err);
}

int site_erase_but_secrets(const struct site *site, struct error *err)
{
    unlinkat(site->dir_fd, CONFIG_FILE, 0);
    return site_erase(site, false, err);
}

json_t *site_describe(const struct site *site, const char *state)
{
    AUTO_RECORD struct sandbox_status status;
    status_describe(site, state, &status);
    status.kept = site_is_kept(site);
    if (!status.kept && site->settings->lease_ms) {
        status.lease_ms = site->settings->lease_ms;
        status.keep_work = site->settings->keep_work;
        status.lease_ends_ms = lease_read_end(site);
    }
    return status_to_json(&status);
}

void restate_stored_facts(const char *name, json_t *status)
{
    static const char *const facts[] = {"created", "template", "placement", "artifacts_dir", "mounts",
                                        "network", "limits",   "labels",    "lease_ms",      "kept"};
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *stored =
        status && site_read(&site, name, IGNORE_ERROR) == 0 ? site_describe(&site, "") : NULL;
    json_object_set_new(status, "name", json_text(name));
    FOR_EACH(fact, facts)
        if (json_object_set(status, *fact, json_object_get(stored, *fact)) < 0)
            json_object_del(status, *fact);
}
