/* What nobody has asked to keep: sandboxes that Hutch kept, and the artifacts of those that are gone. */
#pragma once

#include "lib/base/record.h"

RECORD(prune_entry, (BYTES, name, .required = true), (INTEGER, bytes),
       (BYTES, path)); /* a path for artifacts */
RECORD(prune_plan, (LIST(prune_entry), sandboxes), (LIST(prune_entry), artifacts));

/* Gives a prune_plan of what has not changed for `idle_ms`, but for sandboxes in which something runs. */
int prune_list(int64_t idle_ms, json_t **plan, struct error *err);
/* Deletes what is in that plan, and drops from it what has come into use since. Goes on past a failure. */
int prune_delete(json_t *plan, struct error *err);
