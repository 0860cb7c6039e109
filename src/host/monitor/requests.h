/* The table of what a keeper may ask. */
#pragma once

#include "lib/io/loop.h"
#include "model/options/site.h"

/* Takes over our ends of a keeper's two sockets. Calls `hung_up` once all that it sent has been served. */
void requests_serve(const struct site *site, int calls_fd, int handover_fd, loop_fn *hung_up);
/* For a keeper that has exited: nothing more can be sent, even by a process that it gave its socket to. */
void requests_drain(void);
