/*
 * A sandbox's monitor and keeper share a lock on the file "lock" in its folder for as long as either lives.
 * Each also locks a byte of its own there, which lets the kernel tell us its pid. No pid is ever stored.
 */
#pragma once

#include "host/placement/placement.h"

#define MONITOR_KILL_SIGNAL SIGUSR1 /* the monitor kills its keeper, and exits */

bool keeper_is_alive(const struct site *site);
/* Whether a keeper lives whose monitor was killed. Certain only under the folder's lock. */
bool keeper_is_orphaned(const struct site *site);
/* Waits until no monitor or keeper lives, and returns a descriptor that holds their lock. */
int keeper_lock_take(const struct site *site, unsigned wait_seconds, struct error *err);
/* Lets the monitor and the keeper run on, in case a signal has stopped them. */
void keeper_wake(const struct site *site);
/* Kills the monitor and the keeper, and returns once they are gone. */
int keeper_kill(const struct site *site, struct error *err);
