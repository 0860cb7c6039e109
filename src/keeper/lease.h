/* A sandbox with `lease_ms` is removed unless its lease is renewed: for owners that no pipe can reach. */
#pragma once

#include "keeper/keeper.h"

/* Once the command that made the sandbox has its answer, so that a slow start costs none of the lease. */
void lease_begin(struct keeper *keeper);
/* In a keeper that follows a crashed one. */
void lease_restore(struct keeper *keeper);
void lease_describe(const struct keeper *keeper, json_t *status);
keeper_handler handle_renew;
