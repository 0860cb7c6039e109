/* All the placements whose guest is elsewhere, behind a transport. */
#pragma once

#include "host/placement/placement.h"
#include "host/placement/remote_state.h"

#include <sys/types.h>

extern const struct placement remote_placement;

/* Starts a guest there, and waits until it has built the sandbox. That may take minutes. */
int remote_launch(const struct site *site, struct error *err);
/* Asks after the guest, and records the answer. `why` is filled unless it is running. */
enum fate remote_probe(const struct site *site, int64_t timeout_ms, struct error *why);
/*
 * Returns a socket on which the guest's stream follows REMOTE_END_MARK. The command that carries it is the
 * caller's child, and leads a process group: the caller kills that group and reaps it.
 */
int remote_connect(const struct site *site, pid_t *carrier, struct error *err);
/* What to lay over the `isolation` that the guest reports, as it cannot be seen from inside. */
json_t *remote_isolation(const struct site *site);
