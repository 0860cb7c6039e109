#include "host/sandbox/prune.h"

#include "host/sandbox/lease.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/param.h>

enum {
    WAIT_SECONDS = 30,
    WALK_FDS = 32,
    BLOCK_SIZE = 512 /* of st_blocks */
};

static struct extent {
    int64_t bytes, changed_ms;
} extent;

static int add_to_extent(const char *path, const struct stat *info, int type, struct FTW *place)
{
    if (type != FTW_NS) {
        extent.bytes += info->st_blocks * BLOCK_SIZE;
        extent.changed_ms =
            MAX(extent.changed_ms, info->st_ctim.tv_sec * 1000 + info->st_ctim.tv_nsec / 1000000);
    }
    return 0;
}

/* Adds an entry for the tree, unless it has changed since `before_ms`. */
static json_t *add_if_idle(json_t *list, const char *name, const char *path, int64_t before_ms)
{
    extent = (struct extent){0};
    nftw(path, add_to_extent, WALK_FDS, FTW_PHYS | FTW_MOUNT);
    if (extent.changed_ms > before_ms)
        return NULL;
    json_t *entry = json_pack("{s:o, s:I}", "name", json_bytes(name), "bytes", (json_int_t)extent.bytes);
    json_array_append_new(list, entry);
    return entry;
}

/* `ls` clears a stopped sandbox whose lease is over, but for a remote one. */
static bool is_unwanted(const json_t *status)
{
    const char *state = json_get_string(status, "state", "");
    int64_t ends_ms = json_get_integer(status, "lease_ends_ms", 0);
    if (streq(state, "stopped") || streq(state, "gone"))
        return json_get_bool(status, "kept") || (ends_ms > 0 && ends_ms <= loop_wall_clock());
    return json_get_bool(status, "kept") && streq(state, "running") &&
           json_get_integer(json_object_get(status, "usage"), "pids", -1) == 0;
}

static bool is_listed(const json_t *list, const char *name)
{
    size_t index;
    json_t *entry;
    json_array_foreach(list, index, entry)
        if (streq(json_get_string(entry, "name", ""), name))
            return true;
    return false;
}

/* A sandbox that is half made or damaged may be any folder's of its name. Those in `doomed` do not count. */
static bool has_owner(const char *folder, const json_t *doomed)
{
    AUTO_FREE char *name = xstrndup(folder, strcspn(folder, ARTIFACTS_MARK));
    AUTO_SITE struct site site = SITE_INIT;
    struct error err;
    if (site_open(&site, name, false, &err) < 0)
        return err.code != ERR_NOT_FOUND;
    if (site_load(&site, &err) < 0)
        return true;
    AUTO_FREE char *own = store_artifacts_dir(&site);
    return streq(strrchr(own, '/') + 1, folder) && !is_listed(doomed, name);
}

static int list_artifacts(const char *root, json_t *plan, int64_t before_ms, struct error *err)
{
    AUTO_FREE char *all = xasprintf("%s/artifacts", root);
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(all, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT)
        return fail_errno(err, "cannot list %s", all);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *folder = entries[i];
        AUTO_FREE char *path = xasprintf("%s/%s", all, folder->d_name);
        if (folder->d_type != DT_REG && !has_owner(folder->d_name, json_object_get(plan, "sandboxes")))
            json_object_set_new(
                add_if_idle(json_object_get(plan, "artifacts"), folder->d_name, path, before_ms), "path",
                json_bytes(path));
    }
    return 0;
}

int prune_list(int64_t idle_ms, json_t **plan, struct error *err)
{
    AUTO_JSON json_t *all = NULL, *found = json_pack("{s:[], s:[]}", "sandboxes", "artifacts");
    const char *root = store_root(err);
    if (!root || sandbox_list(&all, err) < 0)
        return -1;
    int64_t before_ms = idle_ms ? loop_wall_clock() - idle_ms : INT64_MAX;
    size_t index;
    json_t *status;
    json_array_foreach(all, index, status) {
        const char *name = json_get_string(status, "name", "");
        AUTO_FREE char *path = xasprintf("%s/sandboxes/%s", root, name);
        if (is_unwanted(status))
            add_if_idle(json_object_get(found, "sandboxes"), name, path, before_ms);
    }
    if (list_artifacts(root, found, before_ms, err) < 0)
        return -1;
    *plan = TAKE(found);
    return 0;
}

/* These two return 1 for what is no longer theirs to delete. */
static int delete_sandbox(const char *name, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    AUTO_JSON json_t *status = NULL;
    if (site_open_locked(&site, name, false, WAIT_SECONDS, err) < 0 || site_load(&site, err) < 0 ||
        sandbox_status(name, &status, err) < 0)
        return err->code == ERR_NOT_FOUND ? 1 : -1;
    return is_unwanted(status) ? site_remove(&site, false, err) : 1;
}

static int delete_artifacts(const char *folder, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/artifacts/%s", store_root(err), folder);
    return has_owner(folder, NULL) ? 1 : remove_tree(AT_FDCWD, path, err);
}

static int delete_each(json_t *list, int (*delete)(const char *name, struct error *err), struct error *err)
{
    int status = 0;
    for (size_t i = json_array_size(list); i-- > 0;) {
        AUTO_FREE char *name = json_to_bytes(json_object_get(json_array_get(list, i), "name"));
        struct error problem;
        int result = delete (name, &problem);
        if (result != 0)
            json_array_remove(list, i);
        if (result < 0) {
            *err = problem;
            status = -1;
        }
    }
    return status;
}

int prune_delete(json_t *plan, struct error *err)
{
    int status = delete_each(json_object_get(plan, "sandboxes"), delete_sandbox, err);
    return delete_each(json_object_get(plan, "artifacts"), delete_artifacts, err) ?: status;
}
