#include "isolation/caps.h"

#include "base/file.h"
#include "isolation/ids.h"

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
    PROCESS_DIVISOR = 4, /* systemd gives all of a user's processes a third of the machine's */
    MEMORY_DIVISOR = 3,
    HELPER_STACK = 64 << 10,
};

static const json_t *limit_of(const json_t *config, const char *key)
{
    return json_object_get(json_object_get(config, "limits"), key);
}

int64_t caps_processes(const json_t *config)
{
    static const char *const of_the_machine[] = {"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"};
    struct rlimit own;
    if (limit_of(config, "pids") || getrlimit(RLIMIT_NPROC, &own) < 0)
        return 0;
    int64_t most = (int64_t)MIN(own.rlim_cur, (rlim_t)INT32_MAX);
    FOR_EACH(path, of_the_machine) {
        AUTO_BUF struct buf text = {0};
        int64_t setting = file_read(AT_FDCWD, *path, 64, &text, &(struct error){0}) < 0
                              ? most
                              : strtoll(buf_text(&text), NULL, 10);
        most = MIN(most, setting);
    }
    return most / PROCESS_DIVISOR;
}

int64_t caps_memory_share(const json_t *config, int share)
{
    struct sysinfo machine = {0};
    sysinfo(&machine);
    int64_t whole = json_as_integer(limit_of(config, "memory"),
                                    (int64_t)machine.totalram * machine.mem_unit / MEMORY_DIVISOR);
    return whole / 32 * share;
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
