/* What the guest learns from /proc. All but procfs_kill_adopted() see only its own descendants. */
#pragma once

#include "lib/base/buf.h"
#include "model/protocol/guest.h"

#include <sys/types.h>

/*
 * Signals the descendants of `ancestor`, and the members of `session` with theirs. Either may be 0.
 * Returns how many there were, zombies included. What they fork meanwhile is missed.
 */
size_t procfs_signal_tree(pid_t ancestor, pid_t session, int signal_number);
/* Adds the names of the living among those, but for Hutch's own, to an array: each once, and 32 at most. */
void procfs_name_tree(pid_t ancestor, pid_t session, json_t *names);
json_t *procfs_name_all(void);
/* Signals them all. Unless we are PID 1, what they fork meanwhile is missed. */
void procfs_signal_all(int signal_number);
/*
 * From outside an adopted guest, which may be dead: one round of killing it and all that it started. Repeat
 * it until it returns 0. What we have no right to signal is left.
 */
size_t procfs_kill_adopted(const char *id);

/* How many processes the kernel has killed for lack of memory since it booted. */
int64_t procfs_oom_kills(void);

/* Appends the pid_t of each stopped process, in order. */
void procfs_list_stopped(struct buf *pids);
/* Sends SIGCONT to all that are not in such a list. */
void procfs_continue_all_but(const struct buf *pids);
/* Whether every thread but ours is stopped or dead, or with `or_in_kernel` in an uninterruptible wait. */
bool procfs_all_halted(bool or_in_kernel);

/* Of all processes but us. The CPU time includes those that have ended, and memory is only what no file
 * backs. */
struct guest_usage procfs_usage(void);
