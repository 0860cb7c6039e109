/* The clock of a lease (see model/lease.h), for owners that no pipe can reach. */
#pragma once

#include "confined/keeper/core/keeper.h"

/*
 * Once the command that started the sandbox has its answer, so that a slow start costs none of the lease.
 * What a stopped sandbox had left of a longer one still holds.
 */
void lease_begin(struct keeper *keeper);
/* In a keeper that follows a crashed one. */
void lease_restore(struct keeper *keeper);
/* It does not run out in this keeper's life, unless it is renewed. A keeper that follows lets it. */
void lease_hold(struct keeper *keeper);
/* Begins it anew from the configuration, which may now have none. */
void lease_restart(struct keeper *keeper);
/* The milliseconds left: 0 without a lease, and -1 while it is suspended. */
int64_t lease_left_ms(const struct keeper *keeper);
/* As in model/lease.h. */
int64_t lease_end_ms(void);
keeper_handler handle_renew;
