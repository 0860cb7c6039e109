/* The children of PID 1: forking them, and reaping them along with every orphan. */
#pragma once

#include "lib/base/error.h"
#include "lib/io/loop.h"

#include <sys/queue.h>
#include <sys/types.h>

/* Starts reaping. `childless` is called whenever that leaves no process but us. */
void child_reap_all(loop_fn *childless);
bool child_any_left(void);
/* During a pause by signals, a stopped child stays so, and a new one is stopped at once. */
void child_keep_halted(bool halt);

enum {
    CHILD_FDS = 4,
    CHILD_LIMIT_FD = CHILD_FDS, /* for limits_join_as_program(); closes on exec */
};

/*
 * Like fork(). The child has every signal blocked, and no descriptors but `fds`, renumbered from 0; one
 * that is -1 stays closed. It is still privileged, is under the sandbox's limits, and is ahead of PID 1 in
 * the OOM killer's line. It finds in place all that repair_all() looks after.
 */
pid_t child_fork(const int fds[CHILD_FDS], struct error *err);

/* Zero-initialise it. `pid` is 0 whenever nothing is being watched. */
struct child {
    LIST_ENTRY(child) link;
    pid_t pid;
    bool keep_running; /* undo any SIGSTOP, as the workload may send one */
    void (*exited)(void *context, int status);
    void *context;
};

/* Calls `exited`, if that is set, once `pid` has been reaped. */
void child_watch(struct child *child, pid_t pid);
void child_forget(struct child *child);
/* Forgets the child and sends it SIGKILL, unless it has been reaped. */
void child_kill(struct child *child);
