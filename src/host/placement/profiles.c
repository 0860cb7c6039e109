/*
 * The record names the last sandbox that took the lock. flock() on the folder makes taking the lock and
 * writing the record one step, so that a refusal never names an earlier user. A profile exists as long as
 * its record does.
 */
#include "host/placement/profiles.h"

#include "lib/base/file.h"
#include "lib/base/record.h"
#include "lib/io/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define RECORD_FILE "profile.json"
#define LOCK "lock"
#define DATA "data"

enum {
    RECORD_VERSION = 1,
    TURN_MS = 3000
};

RECORD(stored_profile, (INTEGER, version), (INTEGER, created), (INTEGER, last_used),
       (TEXT, sandbox, .otherwise_text = "?"));

/* After a failure it has the defaults. */
static int load(int dir_fd, struct stored_profile *record, struct error *err)
{
    AUTO_JSON json_t *json = NULL;
    int result = json_read_file(dir_fd, RECORD_FILE, RECORD_VERSION, &json, err);
    record_read(&stored_profile_record, json, record, NULL);
    return result;
}

static int no_such_profile(const char *id, struct error *err)
{
    fail(err, ERR_NOT_FOUND, "there is no profile \"%s\"", id);
    return error_hint(err, "see them with `hutch profile ls`");
}

/* Opens the folder, and holds flock() on it. */
static int enter(const char *path, const char *id, bool create, struct error *err)
{
    for (int64_t deadline = loop_now() + TURN_MS; loop_now() < deadline; usleep(1000)) {
        if (create && make_folders(AT_FDCWD, path, 0700, err) < 0)
            return -1;
        AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat info;
        if (fd < 0 && errno != ENOENT)
            return fail_errno(err, "cannot open %s", path);
        if (fd < 0 && !create)
            return no_such_profile(id, err);
        /* Whoever had it before us may have removed it. */
        if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &info) < 0 || info.st_nlink == 0)
            continue;
        if (info.st_uid != geteuid())
            return fail(err, ERR_DENIED, "%s belongs to another user", path);
        return take_fd(&fd);
    }
    return fail(err, ERR_TIMEOUT, "another command is still opening or removing profile \"%s\"", id);
}

static int take_lock(int dir_fd, const char *id, struct error *err)
{
    AUTO_FD int fd = openat(dir_fd, LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return take_fd(&fd);
    if (errno != EAGAIN)
        return fail_errno(err, "cannot lock profile \"%s\"", id);
    AUTO_RECORD struct stored_profile record;
    load(dir_fd, &record, err);
    fail(err, ERR_UNAVAILABLE, "profile \"%s\" is in use by sandbox \"%s\"", id, record.sandbox);
    return error_hint(err, "hutch browser stop %s", record.sandbox);
}

static bool is_locked(int dir_fd)
{
    AUTO_FD int fd = openat(dir_fd, LOCK, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static int note_use(int dir_fd, const char *sandbox, struct error *err)
{
    AUTO_RECORD struct stored_profile record;
    if (load(dir_fd, &record, err) < 0) {
        /* Data without a record is what an interrupted removal left. */
        if (err->code != ERR_NOT_FOUND || remove_tree(dir_fd, DATA, err) < 0)
            return -1;
        record.created = time(NULL);
    }
    AUTO_JSON json_t *json =
        RECORD_JSON(stored_profile, .version = RECORD_VERSION, record.created, time(NULL), sandbox);
    return json_write_file(dir_fd, RECORD_FILE, json, true, err);
}

int profile_claim(const char *state_root, const char *id, const char *sandbox, char **data, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/profiles/%s", state_root, id);
    AUTO_FD int dir_fd = enter(path, id, true, err);
    AUTO_FD int lock = dir_fd < 0 ? -1 : take_lock(dir_fd, id, err);
    if (lock < 0)
        return -1;
    if (note_use(dir_fd, sandbox, err) < 0 || make_folders(dir_fd, DATA, 0700, err) < 0) {
        if (!*err->hint)
            error_hint(err, "repair it in %s, or use another --profile-id", path);
        return error_prefix(err, "profile \"%s\"", id);
    }
    *data = xasprintf("%s/" DATA, path);
    return take_fd(&lock);
}

/* NULL if it is not a profile. */
static json_t *describe(const char *folder, const char *id)
{
    struct error err;
    AUTO_FREE char *path = xasprintf("%s/%s", folder, id);
    AUTO_FD int dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir_fd < 0 || *id == '.')
        return NULL;
    AUTO_RECORD struct stored_profile record;
    bool is_damaged = load(dir_fd, &record, &err) < 0;
    if (is_damaged && err.code == ERR_NOT_FOUND)
        return NULL;
    return json_pack("{so sI sI ss? so*}", "id", json_text(id), "created", (json_int_t)record.created,
                     "last_used", (json_int_t)record.last_used, "in_use_by",
                     is_locked(dir_fd) ? record.sandbox : NULL, "detail",
                     is_damaged ? json_text(err.message) : NULL);
}

int profile_list(const char *state_root, json_t **profiles, struct error *err)
{
    AUTO_FREE char *folder = xasprintf("%s/profiles", state_root);
    AUTO_STRV char **ids = NULL;
    if (list_names(AT_FDCWD, folder, &ids) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot list %s", folder);
    *profiles = json_array();
    for (char **id = ids; *id; id++)
        json_array_append_new(*profiles, describe(folder, *id));
    return 0;
}

int profile_remove(const char *state_root, const char *id, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/profiles/%s", state_root, id);
    AUTO_FD int dir_fd = enter(path, id, false, err);
    AUTO_FD int lock = dir_fd < 0 ? -1 : take_lock(dir_fd, id, err);
    if (lock < 0)
        return -1;
    return remove_tree(dir_fd, RECORD_FILE, err) ?: remove_tree(AT_FDCWD, path, err);
}
