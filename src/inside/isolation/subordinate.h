/* An ordinary user's subordinate ids, which only shadow's two setuid programs can map. */
#pragma once

#include "inside/isolation/ids.h"

/* Leaves `ids` as it is if the caller has none, or too few. */
int subordinate_find(struct ids *ids, struct error *err);
int subordinate_map(pid_t child, const struct ids *ids, struct error *err);
