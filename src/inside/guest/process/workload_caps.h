/*
 * Holding the workload to the caps of inside/isolation/caps.h. The cap on processes is an RLIMIT_NPROC, which
 * since Linux 5.14 is compared with the user's processes in the sandbox's own user namespace.
 *
 * Services may go a little past the cap, so that a runaway command cannot crash the browser or the display.
 * What starts in a sandbox that is nearly full may go further still, to clear up.
 */
#pragma once

#include "model/protocol/guest.h"

#include <sys/types.h>

/* Without this call, only the OOM score is raised. */
void workload_caps_set(const struct guest_caps *reported);

/* fork(), for PID 1, whom the cap does not stop. The child is ahead of it in the OOM killer's line. */
pid_t workload_caps_fork(void);
/* For that child, once it has closed the descriptors that it must not have. */
void workload_caps_raise_oom_score(void);

/* For a subreaper, before it is confined: a user namespace keeps the limit under which it was made. */
void workload_caps_choose(bool is_service);
/* For the same, to start its program. Each user has a count of its own, so this may find it full anew. */
pid_t workload_caps_spawn(pid_t (*spawn)(void));
/* For that program, before its exec. Returns -1 with errno set. Allocates nothing. */
int workload_caps_impose(void);
