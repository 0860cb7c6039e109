#include "host/repo/staging.h"

#include "host/repo/tree.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WAIT_SECONDS = 60
};

/* The sandbox's own name may be as long as a name can be, and ends in the repository's digest. */
static char *staged_name(const struct repo *repo)
{
    return xasprintf("replacement%s", strrchr(repo->sandbox, '-'));
}

/* The file is deleted by whoever holds it, so one that was opened before that is worth nothing. */
static int take_lock(const char *path, unsigned wait_seconds, struct error *err)
{
    for (;;) {
        AUTO_FD int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0)
            return fail_errno(err, "cannot open %s", path);
        interrupt_after(wait_seconds);
        int result = flock(fd, LOCK_EX | (wait_seconds ? 0 : LOCK_NB));
        alarm(0);
        struct stat held;
        if (result < 0 || fstat(fd, &held) < 0)
            return fail(err, ERR_TIMEOUT,
                        "another command is still setting up or removing this repository's sandbox");
        if (held.st_nlink > 0)
            return take_fd(&fd);
    }
}

static int open_within(struct staging *staging, struct repo *repo, unsigned wait_seconds, struct error *err)
{
    const char *root = store_root(err);
    AUTO_FREE char *folder = root ? xasprintf("%s/repos", root) : NULL;
    if (!folder || make_folders(AT_FDCWD, folder, 0700, err) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("%s/%s.lock", folder, repo->sandbox);
    int fd = take_lock(path, wait_seconds, err);
    if (fd < 0)
        return -1;
    *staging = (struct staging){staged_name(repo), TAKE(path), fd};
    return repo_reload(repo, err) ?: staging_settle(staging, repo, err);
}

int staging_open(struct staging *staging, struct repo *repo, struct error *err)
{
    return open_within(staging, repo, WAIT_SECONDS, err);
}

void staging_close(struct staging *staging)
{
    if (!staging->name)
        return;
    if (staging->guard) {
        process_kill(staging->guard);
        close(staging->guard_fd);
    }
    unlink(staging->lock_path);
    close(staging->lock_fd);
    free(staging->lock_path);
    free(staging->name);
    *staging = (struct staging){0};
}

/* It has the lock too, so the next set-up waits for it. Its own session keeps Ctrl-C away. */
static _Noreturn void guard(struct staging *staging, struct repo *repo, int pipe_fd)
{
    struct sandbox sandbox;
    bool restart = false;
    setsid();
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    for (char byte; TEMP_FAILURE_RETRY(read(pipe_fd, &byte, 1)) > 0;)
        restart = true;
    staging_settle(staging, repo, IGNORE_ERROR);
    if (restart)
        repo_reach(repo, &sandbox, IGNORE_ERROR);
    staging_close(staging);
    _exit(0);
}

int staging_guard(struct staging *staging, struct repo *repo, struct error *err)
{
    AUTO_FD_PAIR int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot create a pipe");
    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(err, "cannot fork");
    if (pid == 0) {
        close(ends[1]);
        guard(staging, repo, ends[0]);
    }
    staging->guard = pid;
    staging->guard_fd = take_fd(&ends[1]);
    return 0;
}

void staging_promise_restart(const struct staging *staging)
{
    write_all(staging->guard_fd, "r", 1);
}

static int lock_stopped(struct site *site, const char *name, struct error *err)
{
    if (sandbox_stop(name, err) < 0 || site_open_locked(site, name, false, WAIT_SECONDS, err) < 0)
        return -1;
    if (!keeper_is_alive(site))
        return 0;
    fail(err, ERR_UNAVAILABLE, "another command started sandbox \"%s\" while it was being replaced", name);
    return error_hint(err, "let that finish, and try again");
}

int staging_swap(const struct staging *staging, const struct repo *repo, struct error *err)
{
    AUTO_SITE struct site staged = SITE_INIT;
    AUTO_SITE struct site current = SITE_INIT;
    if (lock_stopped(&staged, staging->name, err) < 0 || lock_stopped(&current, repo->sandbox, err) < 0)
        return -1;
    /* The other is about to be deleted, so the one that takes its place must outlast a power cut. */
    AUTO_FD int parent = openat(staged.dir_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || syncfs(parent) < 0 ||
        renameat2(parent, staged.name, parent, current.name, RENAME_EXCHANGE) < 0)
        return fail_errno(err, "cannot exchange the folders of the old and the new sandbox");
    return 0;
}

static bool has_staged_settings(const struct site *site)
{
    return faccessat(site->dir_fd, STAGED_SETTINGS, F_OK, 0) == 0;
}

static int adopt_settings(struct repo *repo, const struct site *current, struct error *err)
{
    AUTO_FD int parent = openat(current->dir_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0 || fsync(parent) < 0)
        return fail_errno(err, "cannot flush the exchange of the sandboxes to disk");
    if (repo_save_from(repo, current->dir_fd, STAGED_SETTINGS, err) < 0)
        return -1;
    return repo_is_direct(repo) ? clone_remove_remote(repo, err) : clone_add_remote(repo, err);
}

int staging_settle(const struct staging *staging, struct repo *repo, struct error *err)
{
    AUTO_SITE struct site current = SITE_INIT;
    if (site_open(&current, repo->sandbox, false, IGNORE_ERROR) == 0 && has_staged_settings(&current) &&
        adopt_settings(repo, &current, err) < 0)
        return -1;
    return secrets_remove_all(store_root(err), staging->name, err)
               ?: sandbox_remove(staging->name, true, err);
}

/* A replacement that is still being built holds nobody up. One that has just been swapped in is waited for.
 */
int staging_settle_if_idle(struct repo *repo, struct error *err)
{
    AUTO_FREE char *name = staged_name(repo);
    AUTO_SITE struct site staged = SITE_INIT;
    AUTO_SITE struct site current = SITE_INIT;
    AUTO_STAGING struct staging staging = {0};
    bool is_swapped =
        site_open(&current, repo->sandbox, false, IGNORE_ERROR) == 0 && has_staged_settings(&current);
    if (is_swapped)
        return open_within(&staging, repo, WAIT_SECONDS, err);
    if (site_open(&staged, name, false, IGNORE_ERROR) == 0)
        open_within(&staging, repo, 0, IGNORE_ERROR);
    return 0;
}
