#include "inside/isolation/caps.h"

#include "inside/isolation/ids.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROCESS_DIVISOR = 4,   /* systemd gives all of a user's processes a third of the machine's */
    PROCESSES_MAX = 16384, /* half the kernel's default pid_max, which a container may not show */
    MEMORY_DIVISOR = 3,
    MEMBERSHIP_MAX = 64 << 10,
    HELPER_STACK = 64 << 10,
};

static struct {
    int64_t processes, memory;
} caps;

/* INT64_MAX for a file that is missing, or says "max". */
static int64_t read_limit(const char *path)
{
    AUTO_BUF struct buf text = {0};
    file_read(AT_FDCWD, path, 64, &text, IGNORE_ERROR);
    return strtoll(buf_text(&text), NULL, 10) ?: INT64_MAX;
}

/* The lowest of a limit in our cgroup v2 and those above it, which Hutch's own processes share. */
static int64_t cgroup_ceiling(const char *membership, const char *file)
{
    const char *line = after_prefix(membership, "0::") ? membership : strstr(membership, "\n0::");
    const char *path = line ? strchr(line, '/') ?: "" : "";
    int64_t ceiling = INT64_MAX;
    for (int length = (int)strcspn(path, "\n"); length >= 0; length--) {
        if (path[length] && !strchr("/\n", path[length]))
            continue;
        AUTO_FREE char *setting = xasprintf("/sys/fs/cgroup%.*s/%s", length, path, file);
        int64_t limit = read_limit(setting);
        ceiling = MIN(ceiling, limit);
    }
    return ceiling;
}

static int64_t share_of_processes(const char *membership)
{
    struct rlimit own = {RLIM_INFINITY};
    getrlimit(RLIMIT_NPROC, &own);
    const int64_t shares[] = {
        (int64_t)(own.rlim_cur / PROCESS_DIVISOR),
        read_limit("/proc/sys/kernel/pid_max") / PROCESS_DIVISOR,
        read_limit("/proc/sys/kernel/threads-max") / PROCESS_DIVISOR,
        cgroup_ceiling(membership, "pids.max") / 4 * 3,
    };
    int64_t least = PROCESSES_MAX;
    FOR_EACH(share, shares)
        least = MIN(least, *share);
    return least;
}

static int64_t share_of_memory(const char *membership)
{
    struct sysinfo machine = {0};
    sysinfo(&machine);
    int64_t ceiling = cgroup_ceiling(membership, "memory.max");
    return MIN(ceiling, (int64_t)machine.totalram * machine.mem_unit / MEMORY_DIVISOR);
}

void caps_survey(const struct config *config)
{
    AUTO_BUF struct buf membership = {0};
    file_read(AT_FDCWD, "/proc/self/cgroup", MEMBERSHIP_MAX, &membership, IGNORE_ERROR);
    caps.processes = config->limits.pids ? 0 : share_of_processes(buf_text(&membership));
    caps.memory = config->limits.memory ?: share_of_memory(buf_text(&membership));
}

int64_t caps_processes(void)
{
    return caps.processes;
}

int64_t caps_memory_share(int share)
{
    return caps.memory / 32 * share;
}

struct segments {
    char pages[24];
    int namespace_fd;
};

/* Shares its caller's memory and descriptors, while that waits. */
static int set_size_as_root(void *context)
{
    struct segments *segments = context;
    struct error refused;
    if (ids_map_self(0, AGENT_ID, AGENT_ID, &refused) == 0 &&
        write_setting("/proc/sys/kernel/shmall", segments->pages, &refused) == 0)
        segments->namespace_fd = open("/proc/self/ns/ipc", O_RDONLY | O_CLOEXEC);
    return 0;
}

/*
 * Only the root of the user namespace that owns an IPC namespace may size it, and a sandbox with one id has
 * no root. So a helper makes the IPC namespace under a user namespace in which agent is root.
 */
bool caps_limit_system_v(int64_t bytes)
{
    struct segments segments = {.namespace_fd = -1};
    snprintf(segments.pages, sizeof(segments.pages), "%" PRId64, bytes / sysconf(_SC_PAGESIZE));
    AUTO_FREE char *stack = xmalloc(HELPER_STACK);
    prctl(PR_SET_DUMPABLE, 1); /* or the helper could not write its id map; no workload runs yet */
    pid_t helper =
        clone(set_size_as_root, stack + HELPER_STACK,
              CLONE_NEWUSER | CLONE_NEWIPC | CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, &segments);
    prctl(PR_SET_DUMPABLE, 0);
    if (helper > 0)
        waitpid(helper, NULL, 0);
    AUTO_FD int namespace_fd = segments.namespace_fd;
    return namespace_fd >= 0 && setns(namespace_fd, CLONE_NEWIPC) == 0;
}
