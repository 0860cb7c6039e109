/*
 * A short job in a confined child. It is how PID 1 touches a path that the workload can influence: the
 * job has only agent's rights and none of our descriptors, and it may block.
 */
#pragma once

#include "lib/base/json.h"

struct errand;

struct errand_result {
    json_t *json; /* or NULL */
    int fd;       /* or -1 */
};

/* Runs in the child, on a copy of our memory. */
typedef int errand_fn(const json_t *arguments, struct errand_result *result, struct error *err);
/* The errand is over. Unless `err` is set there is a result, which is borrowed; its `fd` may be taken. */
typedef void errand_done_fn(void *context, struct errand_result *result, const struct error *err);

/* If `demoted`, it runs as services do in an adopted place, so a link of theirs gains them nothing. */
struct errand *errand_start(errand_fn *fn, const json_t *arguments, bool demoted, errand_done_fn *done,
                            void *context, struct error *err);
/* Accepts NULL. */
void errand_cancel(struct errand *errand);
