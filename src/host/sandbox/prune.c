#include "host/sandbox/prune.h"

#include "host/sandbox/lease.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/timespec.h"
#include "model/status.h"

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
        extent.changed_ms = MAX(extent.changed_ms, timespec_ms(info->st_ctim));
    }
    return 0;
}

/* Adds the entry for a tree, unless that has changed since `before_ms`. */
static void add_if_idle(json_t *list, struct prune_entry entry, const char *path, int64_t before_ms)
{
    extent = (struct extent){0};
    nftw(path, add_to_extent, WALK_FDS, FTW_PHYS | FTW_MOUNT);
    entry.bytes = extent.bytes;
    if (extent.changed_ms <= before_ms)
        json_array_append_new(list, record_write(&prune_entry_record, &entry));
}

/* `ls` clears a stopped sandbox whose lease is over, but for a remote one. */
static bool is_unwanted(const struct sandbox_status *status)
{
    if (streq(status->state, "stopped") || streq(status->state, "gone"))
        return status->kept ||
               (status->lease_ms && status->lease_ends_ms > 0 && status->lease_ends_ms <= loop_wall_clock());
    return status->kept && streq(status->state, "running") && status->usage && status->usage->pids == 0;
}

/* A sandbox that is half made or damaged may be any folder's of its name. Those in `doomed` do not count. */
static bool has_owner(const char *folder, const struct prune_plan *doomed)
{
    AUTO_FREE char *name = xstrndup(folder, strcspn(folder, ARTIFACTS_MARK));
    AUTO_SITE struct site site = SITE_INIT;
    struct error err;
    if (site_open(&site, name, false, &err) < 0)
        return err.code != ERR_NOT_FOUND;
    if (site_load(&site, &err) < 0)
        return true;
    FOR_EACH_ITEM(entry, doomed->sandboxes)
        if (streq(entry->name, name))
            return false;
    AUTO_FREE char *own = store_artifacts_dir(&site);
    return streq(strrchr(own, '/') + 1, folder);
}

static int list_artifacts(const char *root, const struct prune_plan *doomed, json_t *list, int64_t before_ms,
                          struct error *err)
{
    AUTO_FREE char *all = xasprintf("%s/artifacts", root);
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(all, &entries, NULL, alphasort);
    if (count < 0 && errno != ENOENT)
        return fail_errno(err, "cannot list %s", all);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *folder = entries[i];
        AUTO_FREE char *path = xasprintf("%s/%s", all, folder->d_name);
        if (folder->d_type != DT_REG && !has_owner(folder->d_name, doomed))
            add_if_idle(list, (struct prune_entry){.name = folder->d_name, .path = path}, path, before_ms);
    }
    return 0;
}

int prune_list(int64_t idle_ms, json_t **plan, struct error *err)
{
    AUTO_JSON json_t *all = NULL, *sandboxes = json_array(), *artifacts = json_array();
    AUTO_JSON json_t *found = json_pack("{s:O, s:O}", "sandboxes", sandboxes, "artifacts", artifacts);
    const char *root = store_root(err);
    if (!root || sandbox_list(&all, err) < 0)
        return -1;
    int64_t before_ms = idle_ms ? loop_wall_clock() - idle_ms : INT64_MAX;
    for (size_t i = 0; i < json_array_size(all); i++) {
        RECORD_FROM(sandbox_status, status, json_array_get(all, i));
        AUTO_FREE char *path = xasprintf("%s/sandboxes/%s", root, status.name);
        if (is_unwanted(&status))
            add_if_idle(sandboxes, (struct prune_entry){.name = status.name}, path, before_ms);
    }
    RECORD_FROM(prune_plan, doomed, found);
    if (list_artifacts(root, &doomed, artifacts, before_ms, err) < 0)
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
    RECORD_FROM(sandbox_status, now, status);
    return is_unwanted(&now) && (site_is_kept(&site) || lease_is_over(&site)) ? site_remove(&site, false, err)
                                                                              : 1;
}

static int delete_artifacts(const char *folder, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/artifacts/%s", store_root(err), folder);
    return has_owner(folder, &(struct prune_plan){0}) ? 1 : remove_tree(AT_FDCWD, path, err);
}

static int delete_each(json_t *list, int (*delete)(const char *name, struct error *err), struct error *err)
{
    int status = 0;
    for (size_t i = json_array_size(list); i-- > 0;) {
        RECORD_FROM(prune_entry, entry, json_array_get(list, i));
        struct error problem;
        int result = delete (entry.name, &problem);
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
