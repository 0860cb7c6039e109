/*
 * Bridges: the few commands of the host that a sandbox may have run for it. The workload picks one by name
 * and supplies its input, and nothing else of it. The monitor runs them.
 */
#pragma once

#include "confined/keeper/core/keeper.h"

/* Takes over a connection that `hutch-guest bridge` made. */
void bridge_serve(struct keeper *keeper, struct stream *connection);
/* Ends the commands that are still running. */
void bridge_close_all(void);
