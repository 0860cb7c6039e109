/* What nobody has asked to keep: sandboxes that Hutch kept, and the artifacts of those that are gone. */
#pragma once

#include "lib/base/json.h"

/*
 * Gives {"sandboxes": [{name, bytes}], "artifacts": [{name, path, bytes}]}, of those in which nothing has
 * changed for `idle_ms`. A kept sandbox in which something runs is left out.
 */
int prune_list(int64_t idle_ms, json_t **plan, struct error *err);
/* Deletes what is in that plan, and drops from it what has come into use since. Goes on past a failure. */
int prune_delete(json_t *plan, struct error *err);
