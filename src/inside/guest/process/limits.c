/* PID 1 sees no cgroup filesystem: all that it has are files that were opened on the host. */
#include "inside/guest/process/limits.h"

#include "inside/guest/process/procfs.h"
#include "inside/guest/process/scope.h"
#include "inside/guest/requests.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    PROC_FILE_MAX = 64 << 20
};

static struct cgroup_fds fds;

int limits_prepare(const struct config *config, bool scoped, struct cgroup_fds *opened, struct error *err)
{
    const struct limits_config *limits = &config->limits;
    if (!limits->memory && limits->cpus <= 0 && !limits->pids)
        return 0;
    if (scoped)
        scope_arrive();
    else if (scope_is_needed())
        return scope_hand_over(config, err);

    AUTO_FREE char *name = xasprintf("hutch-%08x%08x", arc4random(), arc4random());
    AUTO_BUF struct buf membership = {0}, mounts = {0};
    if (cgroups_remove(AT_FDCWD, CGROUP_RECORD, err) < 0 || /* those of a guest that was killed */
        file_read(AT_FDCWD, "/proc/self/cgroup", PROC_FILE_MAX, &membership, err) < 0 ||
        file_read(AT_FDCWD, "/proc/self/mountinfo", PROC_FILE_MAX, &mounts, err) < 0)
        return -1;
    const struct cgroup_plan plan = {limits,  buf_text(&membership), buf_text(&mounts), name, scoped,
                                     AT_FDCWD};
    opened->helpers = json_array();
    return cgroups_create(&plan, opened, err);
}

/* They need no close-on-exec, as child_fork() closes whatever it was not asked to keep. */
void limits_resume(const struct cgroup_fds *opened)
{
    fds = *opened;
}

int limits_join_as_helper(void)
{
    for (size_t i = 0; i < json_array_size(fds.helpers); i++)
        if (write_all((int)json_integer_value(json_array_get(fds.helpers, i)), "0", 1) < 0)
            _exit(EXIT_FAILURE);
    return (int)fds.programs ?: -1;
}

int limits_join_as_program(int fd)
{
    return fds.programs ? write_all(fd, "0", 1) : 0;
}

/* The number that follows `label` in one of the files, or -1. */
static int64_t read_number(int64_t fd, const char *label)
{
    char text[512] = "";
    if (!fd || pread((int)fd, text, sizeof(text) - 1, 0) <= 0)
        return -1;
    const char *at = strstr(text, label);
    return at ? strtoll(at + strlen(label), NULL, 10) : -1;
}

bool limits_have_freezer(void)
{
    return fds.freeze;
}

int limits_freeze(bool frozen, struct error *err)
{
    if (write_all((int)fds.freeze, frozen ? "1" : "0", 1) < 0)
        return fail_errno(err, "cannot set the sandbox's freezer");
    return 0;
}

bool limits_frozen(void)
{
    return read_number(fds.frozen, "frozen ") == 1;
}

int64_t limits_oom_kills(void)
{
    return !fds.oom ? procfs_oom_kills() : read_number(fds.oom, "\noom_kill ");
}

int usage_request(struct channel *channel, json_t *request, struct error *err)
{
    struct guest_usage usage = procfs_usage();
    int64_t memory = read_number(fds.memory, ""), pids = read_number(fds.pids, "");
    channel_reply(channel, RECORD_JSON(guest_usage, .memory = memory < 0 ? usage.memory : memory,
                                       .cpu_ms = usage.cpu_ms, .pids = pids < 0 ? usage.pids : pids));
    return 0;
}
