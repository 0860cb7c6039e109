/*
 * What a keeper has given up the right to do (see privileges.h), its monitor does for it: all that a
 * placement does once the guest runs. Each call blocks, as the placement's own does.
 */
#pragma once

#include "confined/tools/core/artifacts.h"
#include "host/placement/placement.h"

/*
 * In the monitor: carries out the request that waits on `fd`, a SEQPACKET socket, for `site`, which it read
 * before any keeper ran. False once the keeper has hung up.
 */
bool monitor_serve(int fd, const struct site *site);

/* In the keeper: takes the other end of that socket. */
void monitor_connect(int fd);
/* A stand-in for `placement`, whose loans and profiles go by way of the monitor. */
const struct placement *monitor_placement(const struct placement *placement);
artifact_mover monitor_move_artifact;
/* As remote_probe(), but briefly: callers wait for it, to learn why their calls ended. */
enum fate monitor_probe(const struct site *site, struct error *why);
/* Ends the sandbox's processes, and may remove one that was not made to stay (see host/sandbox/lease.h). */
int monitor_end(const struct site *site, bool removes, struct error *err);
