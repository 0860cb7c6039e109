/* Not every kernel lists a process's children, so a tree is found from the parent of each process. */
#include "guest/procfs.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

struct task {
    pid_t pid, parent, session;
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

/* The line is "PID (NAME) STATE PARENT GROUP SESSION ...", and NAME may hold anything. */
static bool read_task(int proc_fd, const char *name, struct task *task)
{
    char path[32], line[256];
    task->pid = (pid_t)strtol(name, NULL, 10);
    if (task->pid <= 1)
        return false;
    snprintf(path, sizeof(path), "%d/stat", (int)task->pid);
    AUTO_FD int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);
    if (length <= 0)
        return false;
    line[length] = '\0';
    char *at = strrchr(line, ')');
    if (!at || strlen(at) < strlen(") S "))
        return false;
    task->parent = (pid_t)strtol(at + strlen(") S "), &at, 10);
    strtol(at, &at, 10);
    task->session = (pid_t)strtol(at, NULL, 10);
    return true;
}

static int compare_pids(const void *a, const void *b)
{
    return ((const struct task *)a)->pid - ((const struct task *)b)->pid;
}

/* /proc lists processes in the order of their numbers. */
static void read_tasks(struct buf *out)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return;
    for (struct dirent *entry; (entry = readdir(proc));) {
        struct task task = {0};
        if (read_task(dirfd(proc), entry->d_name, &task))
            buf_append(out, &task, sizeof(task));
    }
    closedir(proc);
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

size_t procfs_signal_tree(pid_t ancestor, pid_t session, int signal_number)
{
    AUTO_BUF struct buf memory = {0};
    read_tasks(&memory);
    struct tasks tasks = {(void *)memory.data, memory.length / sizeof(struct task)};
    for (size_t i = 0; i < tasks.count; i++) {
        struct task *task = &tasks.items[i];
        if ((ancestor && task->parent == ancestor) || (session && task->session == session))
            task->place = INSIDE;
    }
    size_t found = 0;
    for (size_t i = 0; i < tasks.count; i++) {
        struct task *task = &tasks.items[i];
        settle(&tasks, task);
        if (task->place != INSIDE)
            continue;
        found++;
        kill(task->pid, signal_number);
        if (signal_number == SIGTERM)
            kill(task->pid, SIGCONT); /* a stopped process could not act on it */
    }
    return found;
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
