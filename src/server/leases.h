/* Sandboxes whose lease the server itself renews. If it is killed, they go when their lease runs out. */
#pragma once

#include "base/json.h"

/* Takes the sandbox that this status describes, if it has a lease. */
void leases_adopt(const json_t *status);
/* Begins to remove them all. perform_count() tells when that is over. */
void leases_end(void);
