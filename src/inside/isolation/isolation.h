/* Confining the guest, and what runs in its sandbox. */
#pragma once

#include "lib/base/error.h"

struct confinement {
    bool as_root; /* appear as root instead of as agent */
    bool nested;  /* may create user namespaces, even if the sandbox has no --nested */
    bool demoted; /* in an adopted place: run as SERVICE_ID */
};

/*
 * Leaves PID 1 what the sandbox's root may have, and the right to mount, across one exec. Without
 * `setuid_works`, no program inside gains privilege. With it, one gains at most what root there has.
 */
int isolation_limit_init(bool setuid_works, struct error *err);
/* After that exec: shields PID 1 from the workload, and readies isolation_confine(). */
int isolation_resume(bool many_ids, bool nested, struct error *err);
/* From now on, isolation_confine() heeds `demoted` and nothing else. */
void isolation_adopt(void);

/*
 * Turns a freshly forked child of PID 1 into an unprivileged process of the workload, for good. Call it
 * before running a program or touching a path that the workload can influence, and only after closing
 * every descriptor that the workload must not have. Without a later exec, the process stays non-dumpable
 * unless `as_root` is set.
 */
int isolation_confine(const struct confinement *confinement, struct error *err);
