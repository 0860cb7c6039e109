/* Building a sandbox, and confining what runs in it. This runs in the guest. */
#pragma once

#include "lib/base/error.h"

struct confinement {
    bool as_root; /* appear as root instead of as agent */
    bool nested;  /* may create user namespaces, even if the sandbox has no --nested */
    bool demoted; /* in an adopted place: run as SERVICE_ID */
};

/* From now on, isolation_confine() heeds `demoted` and nothing else. */
void isolation_adopt(void);

/*
 * Turns a freshly forked child of PID 1 into an unprivileged process of the workload, for good. Call it
 * before running a program or touching a path that the workload can influence, and only after closing
 * every descriptor that the workload must not have. Without a later exec, the process stays non-dumpable
 * unless `as_root` is set.
 */
int isolation_confine(const struct confinement *confinement, struct error *err);
