/*
 * What a keeper has given up the right to do (see privileges.h), its holder does for it: all that a
 * placement does once the guest runs. Each call blocks, as the placement's own does.
 */
#pragma once

#include "confined/tools/core/artifacts.h"
#include "host/placement/placement.h"

/*
 * In the holder: carries out the request that waits on `fd`, a SEQPACKET socket, for `site`, which it read
 * before any keeper ran. False once the keeper has hung up.
 */
bool deputy_serve(int fd, const struct site *site);

/* In the keeper: takes the other end of that socket. */
void deputy_connect(int fd);
/* A stand-in for `placement`, whose loans and profiles go by way of the holder. */
const struct placement *deputy_placement(const struct placement *placement);
artifact_mover deputy_move_artifact;
/* As remote_probe(), but briefly: callers wait for it, to learn why their calls ended. */
enum fate deputy_probe(const struct site *site, struct error *why);
/* Ends the sandbox's processes, and may remove one that was not made to stay (see host/sandbox/lease.h). */
int deputy_end(const struct site *site, bool removes, struct error *err);
