/* The guest's hold on the sandbox's cgroups, and what the workload uses. */
#pragma once

#include "inside/isolation/cgroup.h"

/* Before the namespaces. Makes the groups if there are limits. `scoped` is true after scope_hand_over(). */
int limits_prepare(const struct config *config, bool scoped, struct cgroup_fds *opened, struct error *err);
/* After the guest's exec. They stay borrowed. */
void limits_resume(const struct cgroup_fds *opened);

/*
 * For a new child of PID 1, which ends if it cannot come under the limits. Returns the descriptor by which
 * a program comes under the limit of processes too, or -1.
 */
int limits_join_as_helper(void);
/* Does that, given that descriptor's present number. Returns -1 with errno set. Allocates nothing. */
int limits_join_as_program(int fd);

bool limits_have_freezer(void);
int limits_freeze(bool frozen, struct error *err);
bool limits_frozen(void);

/* Kills for lack of memory: the sandbox's own if it has a limit of memory, or else the whole machine's. */
int64_t limits_oom_kills(void);
