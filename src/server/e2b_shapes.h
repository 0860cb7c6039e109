/* Translating between the JSON of E2B's control plane and ours. No I/O. Arguments are borrowed. */
#pragma once

#include "base/json.h"

/* Fails with what Hutch does not support, which callers see as 501. */
int e2b_unsupported(struct error *err, const char *what, const char *hint);
/* A body's `timeout`, or E2B's default. */
int e2b_lease(const json_t *body, int64_t *milliseconds, struct error *err);
/* The arguments of `start`, without a name, or NULL. */
json_t *e2b_start_arguments(const json_t *body, struct error *err);
/* The [operation, rule] pairs that give a sandbox's `network` the rules in `body`, or NULL. */
json_t *e2b_network_changes(const json_t *network, const json_t *body, struct error *err);

/* NULL outside the years 1970 to 9999: a client refuses a whole answer over a time that Protobuf lacks. */
json_t *e2b_timestamp(int64_t milliseconds);
json_t *e2b_describe(const json_t *status);
json_t *e2b_metrics(const json_t *status);
/* The page of `ls` that a target's query asks for, or NULL. *next is borrowed from it; NULL on the last. */
json_t *e2b_page(const json_t *statuses, const char *target, const char **next, struct error *err);
