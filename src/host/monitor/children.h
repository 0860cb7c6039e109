/* The monitor's children, each of which leads a process group. It also reaps the orphans that it inherits. */
#pragma once

#include "lib/base/process.h"

struct child;
/* `status` is as from wait(). The rest of its group has been killed, and the child is freed. */
typedef void child_exit_fn(void *context, int status);

/* NULL for a negative `pid`, so that it can take what a start returned. `exited` may be NULL. */
struct child *child_watch(pid_t pid, child_exit_fn *exited, void *context);
void child_signal(const struct child *child, int signal_number);
/* Kills its group, without a callback. With `grace_ms`, it first blocks that long for TERM. Accepts NULL. */
void child_end(struct child *child, int grace_ms);
/* After SIGCHLD. */
void children_reap(void);
void children_end_all(void);
