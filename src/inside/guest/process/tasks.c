/* Not every kernel lists a process's children, so a tree is found from the parent of each process. */
#include "inside/guest/process/tasks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <unistd.h>

#ifndef PIDFD_SIGNAL_PROCESS_GROUP
#define PIDFD_SIGNAL_PROCESS_GROUP (1U << 2) /* from Linux 6.9 */
#endif

/* Fields of a stat file, counted from 1. */
enum {
    FIELD_PARENT = 4,
    FIELD_SESSION = 6,
    FIELD_FIRST_TIME = 14, /* user and system, then the same for the children that it has reaped */
    FIELD_LAST_TIME = 17,
    FIELD_THREADS = 20,
    FIELD_BORN = 22,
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
    int64_t fields[FIELD_BORN + 1];
    for (int i = FIELD_PARENT; i <= FIELD_BORN; i++)
        fields[i] = strtoll(at, &at, 10);
    task->parent = (pid_t)fields[FIELD_PARENT];
    task->session = (pid_t)fields[FIELD_SESSION];
    task->threads = fields[FIELD_THREADS];
    task->born = fields[FIELD_BORN];
    for (int i = FIELD_FIRST_TIME; i <= FIELD_LAST_TIME; i++)
        task->ticks += fields[i];
    return true;
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct task *)a)->pid - ((const struct task *)b)->pid;
}

struct tasks tasks_read(const char *folder, struct buf *out)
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

void tasks_keep_trees(struct tasks *tasks)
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
struct tasks tasks_read_own(struct buf *out)
{
    struct tasks tasks = tasks_read("/proc", out);
    pid_t self = getpid();
    if (self == 1)
        return tasks;
    for (size_t i = 0; i < tasks.count; i++)
        if (tasks.items[i].parent == self)
            tasks.items[i].place = INSIDE;
    tasks_keep_trees(&tasks);
    return tasks;
}

/* The line is "SIZE RESIDENT SHARED ...", in pages. */
int64_t task_private_memory(int proc_fd, pid_t pid)
{
    char line[128], *at = line;
    read_line(proc_fd, pid, "statm", line, sizeof(line));
    at += strcspn(at, " ");
    int64_t resident = strtoll(at, &at, 10);
    return (resident - strtoll(at, NULL, 10)) * getpagesize();
}

/*
 * A process's folder is a pidfd, and stays that process's. Opened before the line is read, it is either
 * that of the process which the line describes, or that of one which is gone.
 */
static int open_task(pid_t pid, struct task *task)
{
    char name[16];
    snprintf(name, sizeof(name), "%d", (int)pid);
    AUTO_FD int proc_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_FD int fd = openat(proc_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && read_task(proc_fd, name, task) ? take_fd(&fd) : -1;
}

/* A container's kernel or seccomp filter may lack the call. That leaves the number, just checked. */
static bool send_signal(int fd, unsigned flags, pid_t number, int signal_number)
{
    return pidfd_send_signal(fd, signal_number, NULL, flags) == 0 ||
           (errno != ESRCH && kill(number, signal_number) == 0);
}

/* As PID 1 there are no strangers to hit, so these two spare themselves the checks. */
bool task_signal(const struct task *task, int signal_number)
{
    if (getpid() == 1)
        return kill(task->pid, signal_number) == 0;
    struct task now = {0};
    AUTO_FD int fd = open_task(task->pid, &now);
    return fd >= 0 && now.born == task->born && send_signal(fd, 0, task->pid, signal_number);
}

void task_signal_group(pid_t leader, pid_t parent, int signal_number)
{
    if (getpid() == 1) {
        kill(-leader, signal_number);
        return;
    }
    struct task now = {0};
    AUTO_FD int fd = open_task(leader, &now);
    if (fd >= 0 && (now.parent == getpid() || (parent && now.parent == parent)))
        send_signal(fd, PIDFD_SIGNAL_PROCESS_GROUP, -leader, signal_number);
}
