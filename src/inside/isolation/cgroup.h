/*
 * A sandbox's cgroups, v1 or v2, which lie below those of the process that makes them:
 *
 *   hutch-ID            memory, CPU, the freezer, and a wider limit of processes
 *     helpers           what PID 1 forks: subreapers, and workers that move files
 *     programs          the limit of processes
 *
 * PID 1 stays outside. The kernel refuses a fork past the limit but never a move, so a subreaper can
 * start one more program however full `programs` is.
 */
#pragma once

#include "model/options/config.h"

/* Lists the groups, so that whoever ends the sandbox can remove them. */
#define CGROUP_RECORD "cgroups.json"

struct cgroup_plan {
    const struct limits_config *limits;
    const char *membership; /* the text of /proc/self/cgroup */
    const char *mounts;     /* the text of /proc/self/mountinfo */
    const char *name;       /* of the new groups */
    bool delegated;         /* the caller is alone in a scope that systemd made for it */
    int dir_fd;             /* where the record goes */
};

/* What PID 1 needs: open across exec, or 0 where they do not apply. `helpers` has one for each hierarchy. */
RECORD(cgroup_fds, (JSON, helpers), (INTEGER, programs), (INTEGER, memory), (INTEGER, oom), (INTEGER, pids),
       (INTEGER, freeze), (INTEGER, frozen));

/* Makes the groups. `fds` begins with only an empty array. After a failure, call cgroups_remove(). */
int cgroups_create(const struct cgroup_plan *plan, struct cgroup_fds *fds, struct error *err);
/* Removes the groups that `record` lists, once their processes have left, and then that, if it exists. */
int cgroups_remove(int dir_fd, const char *record, struct error *err);

/* The folder of the caller's group for a v1 controller, or with "" its v2 group. To be freed; or NULL. */
char *cgroup_own_folder(const char *membership, const char *mounts, const char *controller);
