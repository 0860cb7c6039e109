/* The leases that a private server renews for its program, and clearing up after those that have run out. */
#pragma once

#include "lib/base/json.h"

/*
 * Renews the lease of the sandbox that this is the status of, if it has one. If the server is killed, the
 * lease runs out. `is_own` says that the program made the sandbox.
 */
void leases_adopt(const json_t *result, bool is_own);
/* Stops renewing, and begins to end those of the program's own. perform_count() tells when that is over. */
void leases_end(void);
/* From now on, clears the stopped sandboxes whose lease has ended. They have no keeper to do it. */
void leases_sweep(void);
