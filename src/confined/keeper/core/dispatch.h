/* The one place where operations enter and complete. Only the sandbox's owner can connect to it. */
#pragma once

#include "confined/keeper/core/keeper.h"

/* Takes clients on the monitor's socket, and the keeper's own requests. */
void dispatch_open(struct keeper *keeper);
/* Serves or refuses all the requests that need wait no longer, and sends such answers. */
void dispatch_advance(void);
/*
 * Takes no more clients: unless the sandbox has stopped, they wait in the socket for a successor. Sets
 * `finished` once those that it has taken have left, or after a second.
 */
void dispatch_close(void);
