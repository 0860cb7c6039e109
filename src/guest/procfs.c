/* Not every kernel lists a process's children, so a tree is found from the parent of each process. */
#include "guest/procfs.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "isolation/adoption.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/times.h>
#include <unistd.h>

struct task {
    pid_t pid, parent, session;
    char state;
    bool is_helper; /* an adopted guest, or a fork of it */
    int64_t threads, ticks;
    enum {
        UNKNOWN,
        INSIDE,
        OUTSIDE
    } place;
};

struct tasks {
    struct task *items;
    size_t count;
};

enum {
    STRINGS_MAX = 8 << 20
};

/* Fields of a stat file, counted from 1. */
enum {
    FIELD_PARENT = 4,
    FIELD_SESSION = 6,
    FIELD_FIRST_TIME = 14, /* user and system, then the same for the children that it has reaped */
    FIELD_LAST_TIME = 17,
    FIELD_THREADS = 20,
};

static bool read_line(int folder_fd, pid_t pid, const char *file, char *line, size_t size)
{
    char path[32];
    snprintf(path, sizeof(path), "%d/%s", (int)pid, file);
    AUTO_FD int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, line, size - 1);
    line[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

/* The line is "PID (NAME) STATE PARENT GROUP SESSION ...", and NAME may hold anything. */
static bool read_task(int folder_fd, const char *name, struct task *task)
{
    char line[512];
    task->pid = (pid_t)strtol(name, NULL, 10);
    if (task->pid <= 1 || !read_line(folder_fd, task->pid, "stat", line, sizeof(line)))
        return false;
    char *at = strrchr(line, ')');
    if (!at || strlen(at) < strlen(") S "))
        return false;
    task->state = at[strlen(") ")];
    at += strlen(") S ");
    int64_t fields[FIELD_THREADS + 1];
    for (int i = FIELD_PARENT; i <= FIELD_THREADS; i++)
        fields[i] = strtoll(at, &at, 10);
    task->parent = (pid_t)fields[FIELD_PARENT];
    task->session = (pid_t)fields[FIELD_SESSION];
    task->threads = fields[FIELD_THREADS];
    for (int i = FIELD_FIRST_TIME; i <= FIELD_LAST_TIME; i++)
        task->ticks += fields[i];
    return true;
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct task *)a)->pid - ((const struct task *)b)->pid;
}

/* /proc lists processes in the order of their numbers. The result lies in `out`. */
static struct tasks read_tasks(const char *folder, struct buf *out)
{
    DIR *proc = opendir(folder);
    if (!proc)
        return (struct tasks){0};
    for (struct dirent *entry; (entry = readdir(proc));) {
        struct task task = {0};
        if (read_task(dirfd(proc), entry->d_name, &task))
            buf_append(out, &task, sizeof(task));
    }
    closedir(proc);
    return (struct tasks){(void *)out->data, out->length / sizeof(struct task)};
}

static struct task *parent_of(const struct tasks *tasks, const struct task *task)
{
    return bsearch(&(struct task){.pid = task->parent}, tasks->items, tasks->count, sizeof(*task),
                   compare_pids);
}

/* Settles a task and its unsettled ancestors. Marking on the way up ends a cycle left by reused numbers. */
static void settle(const struct tasks *tasks, struct task *task)
{
    struct task *known = task;
    for (; known && known->place == UNKNOWN; known = parent_of(tasks, known))
        known->place = OUTSIDE;
    if (known && known->place == INSIDE)
        for (; task && task != known; task = parent_of(tasks, task))
            task->place = INSIDE;
}

/* Drops all but those marked INSIDE and their descendants, and clears the marks. */
static void keep_trees(struct tasks *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        settle(tasks, &tasks->items[i]);
    size_t kept = 0;
    for (size_t i = 0; i < tasks->count; i++)
        if (tasks->items[i].place == INSIDE) {
            tasks->items[kept] = tasks->items[i];
            tasks->items[kept++].place = UNKNOWN;
        }
    tasks->count = kept;
}

/* An adopted guest shares /proc with strangers. As a subreaper it stays the ancestor of its own. */
static struct tasks read_own_tasks(struct buf *out)
{
    struct tasks tasks = read_tasks("/proc", out);
    pid_t self = getpid();
    if (self == 1)
        return tasks;
    for (size_t i = 0; i < tasks.count; i++)
        if (tasks.items[i].parent == self)
            tasks.items[i].place = INSIDE;
    keep_trees(&tasks);
    return tasks;
}

size_t procfs_signal_tree(pid_t ancestor, pid_t session, int signal_number)
{
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = read_own_tasks(&memory);
    for (size_t i = 0; i < tasks.count; i++) {
        struct task *task = &tasks.items[i];
        if ((ancestor && task->parent == ancestor) || (session && task->session == session))
            task->place = INSIDE;
    }
    keep_trees(&tasks);
    for (size_t i = 0; i < tasks.count; i++) {
        const struct task *task = &tasks.items[i];
        kill(task->pid, signal_number);
        if (signal_number == SIGTERM)
            kill(task->pid, SIGCONT); /* a stopped process could not act on it */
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
    return file_read(AT_FDCWD, path, STRINGS_MAX, &text, &(struct error){0}) == 0 &&
           memmem(text.data, text.length, wanted.data, wanted.length);
}

static size_t signal_living(const struct tasks *tasks, bool helpers, int signal_number)
{
    size_t count = 0;
    for (size_t i = 0; i < tasks->count; i++) {
        const struct task *task = &tasks->items[i];
        if (task->is_helper == helpers && (task->state != 'Z' || task->threads > 1) && task->pid != getpid())
            count += kill(task->pid, signal_number) == 0;
    }
    return count;
}

/* Helpers go last: they hold the trees together, and reap, which a container's PID 1 may never do. */
size_t procfs_kill_adopted(const char *id)
{
    AUTO_FREE char *variable = xasprintf(ADOPTED_VARIABLE "=%s", id);
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = read_tasks("/proc", &memory);
    for (size_t i = 0; i < tasks.count; i++) {
        struct task *task = &tasks.items[i];
        task->is_helper = lists(task->pid, "cmdline", ARGV("hutch-guest", ADOPTED_ARGUMENT, id));
        if (task->is_helper || lists(task->pid, "environ", ARGV(variable)))
            task->place = INSIDE;
    }
    keep_trees(&tasks);
    signal_living(&tasks, true, SIGCONT);
    return signal_living(&tasks, false, SIGKILL) ?: signal_living(&tasks, true, SIGKILL);
}

int64_t procfs_oom_kills(void)
{
    static const char label[] = "\noom_kill ";
    AUTO_BUF struct buf text = {0};
    struct error err;
    const char *line =
        file_read(AT_FDCWD, "/proc/vmstat", 1 << 20, &text, &err) < 0 ? NULL : strstr(buf_text(&text), label);
    return line ? strtoll(line + strlen(label), NULL, 10) : 0;
}

void procfs_list_stopped(struct buf *pids)
{
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = read_own_tasks(&memory);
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
    struct tasks tasks = read_own_tasks(&memory);
    for (size_t i = tasks.count; i-- > 0;) {
        pid_t pid = tasks.items[i].pid;
        while (left > 0 && spared[left - 1] > pid)
            left--;
        if (left == 0 || spared[left - 1] != pid)
            kill(pid, SIGCONT);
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
    struct tasks tasks = read_own_tasks(&memory);
    bool halted = all_in(&tasks, states);
    for (size_t i = 0; halted && i < tasks.count; i++) {
        if (tasks.items[i].threads == 1)
            continue;
        AUTO_FREE char *folder = xasprintf("/proc/%d/task", (int)tasks.items[i].pid);
        AUTO_BUF struct buf more = {0};
        struct tasks threads = read_tasks(folder, &more);
        halted = all_in(&threads, states);
    }
    return halted;
}

/* The line is "SIZE RESIDENT SHARED ...", in pages. */
static int64_t private_memory(int proc_fd, pid_t pid)
{
    char line[128], *at = line;
    read_line(proc_fd, pid, "statm", line, sizeof(line));
    at += strcspn(at, " ");
    int64_t resident = strtoll(at, &at, 10);
    return (resident - strtoll(at, NULL, 10)) * getpagesize();
}

struct procfs_usage procfs_usage(void)
{
    struct procfs_usage usage = {0};
    struct tms own;
    times(&own);
    int64_t ticks = own.tms_cutime + own.tms_cstime;
    AUTO_FD int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_BUF struct buf memory = {0};
    struct tasks tasks = read_own_tasks(&memory);
    for (size_t i = 0; i < tasks.count; i++) {
        usage.threads += tasks.items[i].threads;
        usage.memory += private_memory(proc_fd, tasks.items[i].pid);
        ticks += tasks.items[i].ticks;
    }
    usage.cpu_ms = ticks * 1000 / sysconf(_SC_CLK_TCK);
    return usage;
}
