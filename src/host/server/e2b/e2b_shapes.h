/* Translating between E2B's control plane and ours. No I/O. Bodies have passed e2b_check_fields(). */
#pragma once

#include "host/server/e2b/e2b_fields.h"
#include "model/status.h"

/* Fails with what Hutch does not support, which callers see as 501. */
int e2b_unsupported(struct error *err, const char *what, const char *hint);
/* Fails likewise if a body asks for such a thing. Gives its `timeout`, or E2B's default. */
int e2b_check_body(const json_t *json, int64_t *lease_ms, struct error *err);
/* The arguments of `start`, without a name, or NULL. */
json_t *e2b_start_arguments(const json_t *json, int64_t lease_ms, struct error *err);
/* The arguments of `net_set`, without a name, that give a sandbox the rules in `json`, or NULL. */
json_t *e2b_network_changes(const struct network_config *network, const json_t *json, struct error *err);

/* NULL outside the years 1970 to 9999: a client refuses a whole answer over a time that Protobuf lacks. */
json_t *e2b_timestamp(int64_t milliseconds);
/* A stopped sandbox is too: it has its files, and `connect` brings it back. */
bool e2b_is_paused(const struct sandbox_status *status);
json_t *e2b_describe(const struct sandbox_status *status);
json_t *e2b_metrics(const struct sandbox_status *status);
/* Whether the query's `start` and `end` take in the present, which is the only sample there is. */
int e2b_period_has_now(const json_t *query, bool *has_now, struct error *err);
/* The page of `ls` that a query asks for, or NULL. *next is borrowed from it; NULL on the last. */
json_t *e2b_page(const json_t *statuses, const json_t *query, bool is_old, const char **next,
                 struct error *err);
