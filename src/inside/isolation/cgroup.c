/* Making and removing a sandbox's cgroups. No setting of a group that is not ours is ever changed. */
#include "inside/isolation/cgroup.h"

#include "inside/isolation/ids.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/protocol/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RECORD_VERSION = 1,
    CPU_PERIOD_US = 100000,
    SPARE_HELPERS = 256, /* beyond one subreaper for each program */
    PIDS_MAX = 4 << 20,  /* the most that pids.max takes */
    LEAVE_MS = 5000,
};

RECORD(stored_groups, (INTEGER, version), (STRV, groups));

/* The sandbox's group in one hierarchy. */
struct group {
    char *parent, *path;
    bool v2;
};

static int set(const char *folder, const char *file, const char *value, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    return write_setting(path, value, err);
}

static int set_number(const char *folder, const char *file, int64_t value, struct error *err)
{
    AUTO_FREE char *text = xasprintf("%" PRId64, value);
    return set(folder, file, text, err);
}

/* Gives a descriptor above those of launch.h. */
static int open_lasting(const struct group *group, const char *file, int mode, int64_t *lasting,
                        struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", group->path, file);
    AUTO_FD int fd = open(path, mode | O_CLOEXEC);
    return fd < 0 || (*lasting = fcntl(fd, F_DUPFD, GUEST_FD_END)) < 0
               ? fail_errno(err, "cannot open %s", path)
               : 0;
}

/* Whoever joins has one thread, and v1 moves a thread without waiting for a machine-wide lock. */
static int open_to_join(const struct group *group, const char *leaf, int64_t *fd, struct error *err)
{
    AUTO_FREE char *file = xasprintf("%s/%s", leaf, group->v2 ? "cgroup.procs" : "tasks");
    return open_lasting(group, file, O_WRONLY, fd, err);
}

static bool host_has_swap(void)
{
    AUTO_BUF struct buf text = {0};
    return file_read(AT_FDCWD, "/proc/swaps", 1 << 20, &text, IGNORE_ERROR) == 0 &&
           strchr(buf_text(&text), '/');
}

static int limit_memory(const struct group *group, const struct limits_config *limits, struct cgroup_fds *fds,
                        struct error *err)
{
    int64_t bytes = limits->memory;
    if (set_number(group->path, group->v2 ? "memory.max" : "memory.limit_in_bytes", bytes, err) < 0)
        return -1;
    /* The file is missing where the kernel does not count swap, which matters only if there is some. */
    if (set_number(group->path, group->v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes",
                   group->v2 ? 0 : bytes, err) < 0 &&
        (err->errnum != ENOENT || host_has_swap()))
        return error_prefix(err, "swap cannot be limited");
    /* v1 counts a kill only in the victim's own group, where v2 counts it in all that lie above too. */
    return open_lasting(group, group->v2 ? "memory.current" : "memory.usage_in_bytes", O_RDONLY, &fds->memory,
                        err)
               ?: open_lasting(group, group->v2 ? "memory.events" : "helpers/memory.oom_control", O_RDONLY,
                               &fds->oom, err);
}

static int limit_cpu(const struct group *group, const struct limits_config *limits, struct cgroup_fds *fds,
                     struct error *err)
{
    int64_t quota = (int64_t)(limits->cpus * 1000 + 0.5) * (CPU_PERIOD_US / 1000);
    AUTO_FREE char *both = xasprintf("%" PRId64 " %d", quota, CPU_PERIOD_US);
    if (group->v2)
        return set(group->path, "cpu.max", both, err);
    return set_number(group->path, "cpu.cfs_period_us", CPU_PERIOD_US, err)
               ?: set_number(group->path, "cpu.cfs_quota_us", quota, err);
}

static int limit_pids(const struct group *group, const struct limits_config *limits, struct cgroup_fds *fds,
                      struct error *err)
{
    int64_t count = limits->pids, with_helpers = 2 * count + SPARE_HELPERS;
    if ((group->v2 && set(group->path, "cgroup.subtree_control", "+pids", err) < 0) ||
        set_number(group->path, "pids.max", with_helpers < PIDS_MAX ? with_helpers : PIDS_MAX, err) < 0 ||
        set_number(group->path, "programs/pids.max", count, err) < 0)
        return -1;
    return open_to_join(group, "programs", &fds->programs, err)
               ?: open_lasting(group, "programs/pids.current", O_RDONLY, &fds->pids, err);
}

static const struct controller {
    const char *key, *name;
    int (*apply)(const struct group *group, const struct limits_config *limits, struct cgroup_fds *fds,
                 struct error *err);
} controllers[] = {
    {"memory", "memory", limit_memory},
    {"cpus", "cpu", limit_cpu},
    {"pids", "pids", limit_pids},
};

static const char *const leaves[] = {"helpers", "programs"};

struct builder {
    const struct cgroup_plan *plan;
    struct group groups[COUNT(controllers) + 1];
    size_t count;
    const char *paths[COUNT(controllers) + 2];
    struct cgroup_fds *fds;
};

static int make_group(const char *parent, const char *name, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", parent, name);
    return mkdir(path, 0755) < 0 && errno != EEXIST ? fail_errno(err, "cannot create %s", path) : 0;
}

/* The group below `parent`, made if it is the first use of that hierarchy. NULL on failure. */
static const struct group *group_below(struct builder *builder, const char *parent, bool v2,
                                       struct error *err)
{
    const struct cgroup_plan *plan = builder->plan;
    for (size_t i = 0; i < builder->count; i++)
        if (streq(builder->groups[i].parent, parent))
            return &builder->groups[i];
    struct group *group = &builder->groups[builder->count++];
    *group = (struct group){xstrdup(parent), xasprintf("%s/%s", parent, plan->name), v2};
    builder->paths[builder->count - 1] = group->path;
    AUTO_JSON json_t *record =
        RECORD_JSON(stored_groups, .version = RECORD_VERSION, .groups = builder->paths);
    if (json_write_file(plan->dir_fd, CGROUP_RECORD, record, false, err) < 0 ||
        make_group(parent, plan->name, err) < 0)
        return NULL;
    FOR_EACH(leaf, leaves)
        if (make_group(group->path, *leaf, err) < 0)
            return NULL;
    int64_t fd = -1;
    if (open_to_join(group, "helpers", &fd, err) < 0)
        return NULL;
    json_array_append_new(builder->fds->helpers, json_integer(fd));
    return group;
}

static bool file_has_word(const char *folder, const char *file, const char *word)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    AUTO_BUF struct buf text = {0};
    if (file_read(AT_FDCWD, path, 4096, &text, IGNORE_ERROR) < 0)
        return false;
    for (char *rest = text.data, *item; (item = strsep(&rest, " \n"));)
        if (streq(item, word))
            return true;
    return false;
}

/* In v2, a group passes a controller on only if told to, and only while it has no process of its own. */
static int obtain_controller(const char *own, const char *name, bool delegated, struct error *err)
{
    if (!delegated && file_has_word(own, "cgroup.subtree_control", name))
        return 0;
    if (!delegated) {
        fail(err, ERR_UNAVAILABLE, "%s does not pass the %s controller on, and systemd is not running", own,
             name);
        return error_hint(err, "start Hutch from the root cgroup, with +%s in its cgroup.subtree_control",
                          name);
    }
    if (!file_has_word(own, "cgroup.controllers", name)) {
        fail(err, ERR_UNAVAILABLE, "systemd does not delegate the %s controller", name);
        return error_hint(err, "run `sudo systemctl edit user@.service`, add Delegate=cpu memory pids under "
                               "[Service], and log in again");
    }
    AUTO_FREE char *enable = xasprintf("+%s", name);
    if (make_group(own, "guest", err) < 0 || set(own, "guest/cgroup.procs", "0", err) < 0)
        return -1;
    return set(own, "cgroup.subtree_control", enable, err);
}

static int enforce(struct builder *builder, const struct controller *controller, struct error *err)
{
    const struct cgroup_plan *plan = builder->plan;
    AUTO_FREE char *v1 = cgroup_own_folder(plan->membership, plan->mounts, controller->name);
    AUTO_FREE char *v2 = v1 ? NULL : cgroup_own_folder(plan->membership, plan->mounts, "");
    if (!v1 && !v2)
        return fail(err, ERR_UNAVAILABLE, "no cgroup filesystem with the %s controller is mounted",
                    controller->name);
    if (v2 && obtain_controller(v2, controller->name, plan->delegated, err) < 0)
        return -1;
    const struct group *group = group_below(builder, v1 ?: v2, !v1, err);
    return group ? controller->apply(group, plan->limits, builder->fds, err) : -1;
}

/* Only v2's will do: a process that v1 has frozen cannot be killed. Without one, pausing uses signals. */
static int add_freezer(struct builder *builder, struct error *err)
{
    AUTO_FREE char *own = cgroup_own_folder(builder->plan->membership, builder->plan->mounts, "");
    AUTO_FREE char *procs = own ? xasprintf("%s/cgroup.procs", own) : NULL;
    if (!own || access(own, W_OK) < 0 || access(procs, W_OK) < 0)
        return 0;
    const struct group *group = group_below(builder, own, true, err);
    if (!group || open_lasting(group, "cgroup.freeze", O_WRONLY, &builder->fds->freeze, err) < 0)
        return -1;
    return open_lasting(group, "cgroup.events", O_RDONLY, &builder->fds->frozen, err);
}

static int build(struct builder *builder, struct error *err)
{
    const struct limits_config *limits = builder->plan->limits;
    const bool wanted[] = {limits->memory, limits->cpus > 0, limits->pids};
    FOR_EACH(controller, controllers) {
        if (!wanted[controller - controllers] || enforce(builder, controller, err) == 0)
            continue;
        err->code = ERR_UNAVAILABLE;
        if (!*err->hint)
            error_hint(err, "leave --%s out; limits need cgroup v2 with systemd, or root", controller->key);
        return error_prefix(err, "--%s cannot be enforced", controller->key);
    }
    return add_freezer(builder, err);
}

int cgroups_create(const struct cgroup_plan *plan, struct cgroup_fds *fds, struct error *err)
{
    struct builder builder = {.plan = plan, .fds = fds};
    int result = build(&builder, err);
    FOR_EACH(group, builder.groups) {
        free(group->parent);
        free(group->path);
    }
    return result;
}

/* A process leaves its group a moment after it has been reaped, and v1 has no event for that. */
static int remove_group(const char *path, struct error *err)
{
    for (int waited_ms = 0; rmdir(path) < 0; waited_ms++) {
        int errnum = errno;
        if (access(path, F_OK) < 0)
            return 0;
        errno = errnum;
        if (errnum != EBUSY || waited_ms == LEAVE_MS)
            return fail_errno(err, "cannot remove the cgroup %s", path);
        usleep(1000);
    }
    return 0;
}

int cgroups_remove(int dir_fd, const char *record, struct error *err)
{
    AUTO_JSON json_t *content = NULL;
    /* Only a power cut leaves it unreadable, and no group outlives that. */
    if (json_read_file(dir_fd, record, RECORD_VERSION, &content, err) < 0 && err->code == ERR_NOT_FOUND)
        return 0;
    RECORD_FROM(stored_groups, stored, content);
    for (const char *const *group = stored.groups; group && *group; group++) {
        FOR_EACH(leaf, leaves) {
            AUTO_FREE char *path = xasprintf("%s/%s", *group, *leaf);
            if (remove_group(path, err) < 0)
                return -1;
        }
        if (remove_group(*group, err) < 0)
            return -1;
    }
    return remove_tree(dir_fd, record, err);
}
