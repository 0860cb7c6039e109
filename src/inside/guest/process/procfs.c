#include "inside/guest/process/procfs.h"

#include "inside/guest/process/tasks.h"
#include "inside/isolation/adoption.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/times.h>
#include <unistd.h>

enum {
    STRINGS_MAX = 8 << 20,
    NAMES_MAX = 32,
};

static struct tasks read_tree(pid_t ancestor, pid_t session, struct buf *memory)
{
    struct tasks tasks = tasks_read_own(memory);
    FOR_EACH_ITEM(task, tasks)
        if ((ancestor && task->parent == ancestor) || (session && task->session == session))
            task->place = INSIDE;
    tasks_keep_trees(&tasks);
    return tasks;
}

void procfs_name_tree(pid_t ancestor, pid_t session, json_t *names)
{
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = read_tree(ancestor, session, &memory);
    for (size_t i = 0; i < tasks.count && json_array_size(names) < NAMES_MAX; i++) {
        AUTO_FREE char *path = xasprintf("/proc/%d/comm", (int)tasks.items[i].pid);
        AUTO_BUF struct buf line = {0};
        bool has_ended = tasks.items[i].state == 'Z' && tasks.items[i].threads <= 1;
        if (has_ended || file_read(AT_FDCWD, path, NAME_MAX, &line, IGNORE_ERROR) < 0)
            continue;
        AUTO_JSON json_t *name = json_textn(buf_text(&line), strcspn(buf_text(&line), "\n"));
        if (!after_prefix(json_string_value(name), "hutch-") && !json_array_has(names, name))
            json_array_append(names, name);
    }
}

json_t *procfs_name_all(void)
{
    json_t *names = json_array();
    procfs_name_tree(getpid(), 0, names);
    return names;
}

size_t procfs_signal_tree(pid_t ancestor, pid_t session, int signal_number)
{
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = read_tree(ancestor, session, &memory);
    for (size_t i = 0; signal_number && i < tasks.count; i++) {
        const struct task *task = &tasks.items[i];
        task_signal(task, signal_number);
        if (signal_number == SIGTERM)
            task_signal(task, SIGCONT); /* a stopped process could not act on it */
    }
    return tasks.count;
}

void procfs_signal_all(int signal_number)
{
    if (getpid() == 1)
        kill(-1, signal_number);
    else
        procfs_signal_tree(getpid(), 0, signal_number);
}

/* Whether a file of strings that end in NUL, such as a process's environ, has these in a row. */
static bool lists(pid_t pid, const char *file, const char *const *strings)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", (int)pid, file);
    AUTO_BUF struct buf text = {0}, wanted = {0};
    buf_append(&text, "", 1);
    buf_append(&wanted, "", 1);
    for (; *strings; strings++)
        buf_append(&wanted, *strings, strlen(*strings) + 1);
    return file_read(AT_FDCWD, path, STRINGS_MAX, &text, IGNORE_ERROR) == 0 &&
           memmem(text.data, text.length, wanted.data, wanted.length);
}

static size_t signal_living(const struct tasks *tasks, bool helpers, int signal_number)
{
    size_t count = 0;
    FOR_EACH_ITEM(task, *tasks)
        if (task->is_helper == helpers && (task->state != 'Z' || task->threads > 1) && task->pid != getpid())
            count += task_signal(task, signal_number);
    return count;
}

/* Helpers go last: they hold the trees together, and reap, which a container's PID 1 may never do. */
size_t procfs_kill_adopted(const char *id)
{
    AUTO_FREE char *variable = xasprintf(ADOPTED_VARIABLE "=%s", id);
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = tasks_read("/proc", &memory);
    FOR_EACH_ITEM(task, tasks) {
        task->is_helper = lists(task->pid, "cmdline", ARGV("hutch-guest", ADOPTED_ARGUMENT, id));
        if (task->is_helper || lists(task->pid, "environ", ARGV(variable)))
            task->place = INSIDE;
    }
    tasks_keep_trees(&tasks);
    signal_living(&tasks, true, SIGCONT);
    return signal_living(&tasks, false, SIGKILL) ?: signal_living(&tasks, true, SIGKILL);
}

int64_t procfs_oom_kills(void)
{
    static const char label[] = "\noom_kill ";
    AUTO_BUF struct buf text = {0};
    const char *line = file_read(AT_FDCWD, "/proc/vmstat", 1 << 20, &text, IGNORE_ERROR) < 0
                           ? NULL
                           : strstr(buf_text(&text), label);
    return line ? strtoll(line + strlen(label), NULL, 10) : 0;
}

void procfs_list_stopped(struct buf *pids)
{
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = tasks_read_own(&memory);
    for (size_t i = 0; i < tasks.count; i++)
        if (tasks.items[i].state == 'T')
            buf_append(pids, &tasks.items[i].pid, sizeof(pid_t));
}

/* The youngest go first, so that a shell does not wake to find its job stopped. */
void procfs_continue_all_but(const struct buf *pids)
{
    const pid_t *spared = (void *)pids->data;
    size_t left = pids->length / sizeof(pid_t);
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = tasks_read_own(&memory);
    for (size_t i = tasks.count; i-- > 0;) {
        pid_t pid = tasks.items[i].pid;
        while (left > 0 && spared[left - 1] > pid)
            left--;
        if (left == 0 || spared[left - 1] != pid)
            task_signal(&tasks.items[i], SIGCONT);
    }
}

static bool all_in(const struct tasks *tasks, const char *states)
{
    for (size_t i = 0; i < tasks->count; i++)
        if (!strchr(states, tasks->items[i].state))
            return false;
    return true;
}

bool procfs_all_halted(bool or_in_kernel)
{
    const char *states = or_in_kernel ? "TtZXD" : "TtZX";
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = tasks_read_own(&memory);
    bool halted = all_in(&tasks, states);
    for (size_t i = 0; halted && i < tasks.count; i++) {
        if (tasks.items[i].threads == 1)
            continue;
        AUTO_FREE char *folder = xasprintf("/proc/%d/task", (int)tasks.items[i].pid);
        AUTO_BUF struct buf more = {0};
        struct tasks threads = tasks_read(folder, &more);
        halted = all_in(&threads, states);
    }
    return halted;
}

struct guest_usage procfs_usage(void)
{
    struct guest_usage usage = {0};
    struct tms own;
    times(&own);
    int64_t ticks = own.tms_cutime + own.tms_cstime;
    AUTO_FD int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = tasks_read_own(&memory);
    for (size_t i = 0; i < tasks.count; i++) {
        usage.pids += tasks.items[i].threads;
        usage.memory += task_private_memory(proc_fd, tasks.items[i].pid);
        ticks += tasks.items[i].ticks;
    }
    usage.cpu_ms = ticks * 1000 / sysconf(_SC_CLK_TCK);
    return usage;
}
