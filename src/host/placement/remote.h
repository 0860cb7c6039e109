/*
 * What only placements with a transport need. The sandbox's folder has remote.json, {version, id, state,
 * detail}, with what was last learnt of it: running, stopped or gone.
 */
#pragma once

#include "host/placement/placement.h"

/* Starts a guest there, and waits until it has built the sandbox. That may take minutes. */
int remote_launch(const struct site *site, struct error *err);
/* Asks after the guest, and records the answer. `why` is filled unless it is running. */
enum fate remote_probe(const struct site *site, int64_t timeout_ms, struct error *why);
/* Ends the command behind the stream that `attach` gave. */
void remote_hang_up(void);
/* Adds what was last learnt to the status of a sandbox that is not running. */
void remote_describe(const struct site *site, json_t *status);
/* Gives up on whatever is there: `kill` and `remove` then do nothing. */
void remote_forget(const struct site *site);
