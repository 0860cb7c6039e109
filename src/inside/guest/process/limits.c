/* PID 1 sees no cgroup filesystem: all that it has are files that were opened on the host. */
#include "inside/guest/process/limits.h"

#include "inside/guest/process/procfs.h"
#include "inside/guest/process/scope.h"
#include "inside/guest/process/workload_caps.h"
#include "inside/isolation/caps.h"
#include "inside/isolation/cgroup.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#define REPORT_KEY "cgroup_fds"

enum {
    PROC_FILE_MAX = 64 << 20
};

static json_t *fds; /* as cgroups_create() gives them; NULL without limits */

int limits_prepare(const json_t *config, bool scoped, struct error *err)
{
    const json_t *limits = json_object_get(config, "limits");
    if (json_object_size(limits) == 0)
        return 0;
    if (scoped)
        scope_arrive();
    else if (scope_is_needed())
        return scope_hand_over(config, err);

    uint64_t id;
    if (getrandom(&id, sizeof(id), 0) < 0)
        return fail_errno(err, "cannot name a cgroup");
    AUTO_FREE char *name = xasprintf("hutch-%016" PRIx64, id);
    AUTO_BUF struct buf membership = {0}, mounts = {0};
    if (cgroups_remove(AT_FDCWD, CGROUP_RECORD, err) < 0 || /* those of a guest that was killed */
        file_read(AT_FDCWD, "/proc/self/cgroup", PROC_FILE_MAX, &membership, err) < 0 ||
        file_read(AT_FDCWD, "/proc/self/mountinfo", PROC_FILE_MAX, &mounts, err) < 0)
        return -1;
    const struct cgroup_plan plan = {limits,  buf_text(&membership), buf_text(&mounts), name, scoped,
                                     AT_FDCWD};
    return cgroups_create(&plan, &fds, err);
}

void limits_save(json_t *report)
{
    if (fds)
        json_object_set(report, REPORT_KEY, fds);
}

/* They need no close-on-exec, as child_fork() closes whatever it was not asked to keep. */
void limits_restore(json_t *report)
{
    fds = json_incref(json_object_get(report, REPORT_KEY));
    json_object_del(report, REPORT_KEY);
    workload_caps_set(json_object_get(report, REPORT_CAPS));
}

static int descriptor(const char *key)
{
    return (int)json_get_integer(fds, key, -1);
}

int limits_join_as_helper(void)
{
    const json_t *doors = json_object_get(fds, "helpers");
    for (size_t i = 0; i < json_array_size(doors); i++)
        if (write_all((int)json_integer_value(json_array_get(doors, i)), "0", 1) < 0)
            _exit(EXIT_FAILURE);
    return descriptor("programs");
}

int limits_join_as_program(int fd)
{
    return descriptor("programs") < 0 ? 0 : write_all(fd, "0", 1);
}

/* The number that follows `label` in one of the files, or -1. */
static int64_t read_number(const char *key, const char *label)
{
    char text[512] = "";
    if (descriptor(key) < 0 || pread(descriptor(key), text, sizeof(text) - 1, 0) <= 0)
        return -1;
    const char *at = strstr(text, label);
    return at ? strtoll(at + strlen(label), NULL, 10) : -1;
}

bool limits_have_freezer(void)
{
    return descriptor("freeze") >= 0;
}

int limits_freeze(bool frozen, struct error *err)
{
    if (write_all(descriptor("freeze"), frozen ? "1" : "0", 1) < 0)
        return fail_errno(err, "cannot set the sandbox's freezer");
    return 0;
}

bool limits_frozen(void)
{
    return read_number("frozen", "frozen ") == 1;
}

int64_t limits_oom_kills(void)
{
    return descriptor("oom") < 0 ? procfs_oom_kills() : read_number("oom", "\noom_kill ");
}

int usage_request(struct channel *channel, json_t *request, struct error *err)
{
    struct procfs_usage counted = procfs_usage();
    int64_t memory = read_number("memory", ""), pids = read_number("pids", "");
    channel_reply(channel,
                  json_pack("{s:I, s:I, s:I}", "memory", (json_int_t)(memory < 0 ? counted.memory : memory),
                            "cpu_ms", (json_int_t)counted.cpu_ms, "pids",
                            (json_int_t)(pids < 0 ? counted.threads : pids)));
    return 0;
}
