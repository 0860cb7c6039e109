/* What the guest learns from /proc. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * Signals the descendants of `ancestor`, and the members of `session` with theirs. Either may be 0.
 * Returns how many there were, zombies included. What they fork meanwhile is missed.
 */
size_t procfs_signal_tree(pid_t ancestor, pid_t session, int signal_number);
/* How many processes the kernel has killed for lack of memory since it booted. */
int64_t procfs_oom_kills(void);
