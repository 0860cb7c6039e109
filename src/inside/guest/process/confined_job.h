/*
 * A short job in a confined child. It is how PID 1 touches a path that the workload can influence: the
 * job has only agent's rights and none of our descriptors, and it may block.
 */
#pragma once

#include "lib/base/error.h"

struct confined_job;

/* Runs in the child, on a copy of our memory. It may set `*fd` to hand a descriptor back. */
typedef int confined_job_fn(const void *argument, int *fd, struct error *err);
/* The job is over. `*fd` may be taken, and is -1 if none came. */
typedef void confined_job_done_fn(void *context, int *fd, const struct error *err);

/* If `demoted`, it runs as services do in an adopted place, so a link of theirs gains them nothing. */
struct confined_job *confined_job_start(confined_job_fn *fn, const void *argument, bool demoted,
                                        confined_job_done_fn *done, void *context, struct error *err);
/* Accepts NULL. */
void confined_job_cancel(struct confined_job *job);
