/*
 * A mount below a :rw mount needs a mount point in the user's own folder. The guest creates it, and the last
 * sandbox to end takes it away again: removing it sooner would detach the mounts of the others.
 * The record is {"paths": {PATH: [the names of the sandboxes that use it]}}, under a lock on its folder.
 */
#include "host/placement/local.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FOLDER "mount-points"
#define RECORD_FILE "record.json"

enum {
    RECORD_VERSION = 1,
    LOCK_SECONDS = 10,
};

/* Returns the folder, which is locked for as long as it is open. */
static int open_record(const struct site *site, json_t **paths, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/" FOLDER, site->state_root);
    if (make_folders(AT_FDCWD, path, 0700, err) < 0)
        return -1;
    AUTO_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    interrupt_after(LOCK_SECONDS);
    int locked = folder < 0 ? -1 : flock(folder, LOCK_EX);
    alarm(0);
    if (locked < 0)
        return fail_errno(err, "cannot lock %s", path);
    AUTO_JSON json_t *record = NULL;
    if (json_read_file(folder, RECORD_FILE, RECORD_VERSION, &record, err) < 0 && err->code != ERR_NOT_FOUND)
        return -1;
    *paths = json_incref(json_object_get(record, "paths")) ?: json_object();
    return take_fd(&folder);
}

static int save_record(int folder, json_t *paths, struct error *err)
{
    if (json_object_size(paths) == 0)
        return remove_tree(folder, RECORD_FILE, err);
    AUTO_JSON json_t *record = json_pack("{s:i, s:O}", "version", RECORD_VERSION, "paths", paths);
    return json_write_file(folder, RECORD_FILE, record, true, err);
}

/* The host's paths on the way from each :rw mount down to each mount within it, as json_bytes(). */
static json_t *paths_needed(const struct config *config)
{
    json_t *needed = json_array();
    FOR_EACH_ITEM(mount, config->mounts) {
        const struct mount_config *around = config_mount_around(config, mount->target);
        if (!around || !around->writable)
            continue;
        const char *below = mount->target + strlen(around->target);
        for (const char *end = below; *end;) {
            end = strchrnul(end + 1, '/');
            AUTO_FREE char *path = xasprintf("%s%.*s", around->source, (int)(end - below), below);
            json_array_append_new(needed, json_bytes(path));
        }
    }
    return needed;
}

int mount_points_claim(const struct site *site, struct error *err)
{
    AUTO_JSON json_t *needed = paths_needed(site->settings), *paths = NULL;
    if (json_array_size(needed) == 0)
        return 0;
    AUTO_FD int folder = open_record(site, &paths, err);
    if (folder < 0)
        return -1;
    AUTO_JSON json_t *name = json_string(site->name);
    size_t index;
    json_t *item;
    json_array_foreach(needed, index, item) {
        AUTO_FREE char *path = json_to_bytes(item);
        const char *key = json_string_value(item);
        struct stat info;
        json_t *users = json_object_get(paths, key);
        if (!users && lstat(path, &info) < 0 && errno == ENOENT)
            json_object_set_new(paths, key, users = json_array());
        if (!json_array_has(users, name))
            json_array_append(users, name);
    }
    return save_record(folder, paths, err);
}

/* The workload may have put a link on the way. */
static void remove_if_empty(const json_t *bytes)
{
    AUTO_FREE char *path = json_to_bytes(bytes);
    AUTO_FREE char *name = xstrdup(basename(path));
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    AUTO_FD int parent = (int)syscall(SYS_openat2, AT_FDCWD, dirname(path), &how, sizeof(how));
    struct stat info;
    if (parent < 0 || fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    bool is_empty_file = S_ISREG(info.st_mode) && info.st_size == 0;
    unlinkat(parent, name, is_empty_file ? 0 : AT_REMOVEDIR);
}

int mount_points_release(const struct site *site, struct error *err)
{
    /* A visitor from another machine has no mounts, and may have the name of a sandbox here. */
    bool has_none = site->is_loaded && site->settings->mounts.count == 0;
    AUTO_FREE char *record = xasprintf("%s/" FOLDER "/" RECORD_FILE, site->state_root);
    if (has_none || access(record, F_OK) < 0)
        return 0;
    AUTO_JSON json_t *paths = NULL, *unused = json_array();
    AUTO_FD int folder = open_record(site, &paths, err);
    if (folder < 0)
        return -1;
    bool changed = false;
    const char *path;
    json_t *users;
    void *next;
    json_object_foreach_safe(paths, next, path, users) {
        for (size_t i = json_array_size(users); i-- > 0;)
            if (streq(json_string_value(json_array_get(users, i)) ?: "", site->name))
                changed = json_array_remove(users, i) == 0;
        if (json_array_size(users) == 0) {
            json_array_append_new(unused, json_string(path));
            json_object_del(paths, path);
        }
    }
    /* A folder was recorded before what it holds. */
    for (size_t i = json_array_size(unused); i-- > 0;)
        remove_if_empty(json_array_get(unused, i));
    return changed ? save_record(folder, paths, err) : 0;
}
