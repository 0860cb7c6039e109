/* The table of processes in /proc, and signalling one of its rows. */
#pragma once

#include "lib/base/buf.h"

#include <stdint.h>
#include <sys/types.h>

struct task {
    pid_t pid, parent, session;
    char state;
    bool is_helper; /* an adopted guest, or a fork of it */
    int64_t threads, ticks;
    int64_t born; /* in ticks since the boot, which tells it from a later process with its number */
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

/* Of /proc, or of a process's `task` folder, in the order of their numbers. The result lies in `out`. */
struct tasks tasks_read(const char *folder, struct buf *out);
/* Only our descendants. */
struct tasks tasks_read_own(struct buf *out);
/* Drops all but those marked INSIDE and their descendants, and clears the marks. */
void tasks_keep_trees(struct tasks *tasks);

/* Returns whether it was sent. It is not if the number has gone to another process since it was read. */
bool task_signal(const struct task *task, int signal_number);
/* To the group that `leader` leads, if that is still our child or the child of `parent`, which may be 0. */
void task_signal_group(pid_t leader, pid_t parent, int signal_number);

/* Resident and not backed by a file, in bytes. */
int64_t task_private_memory(int proc_fd, pid_t pid);
