/* PID 1 at work: it serves one keeper at a time, and reaps every process. */
#pragma once

#include "lib/base/json.h"

struct guest_setup {
    int stream_fd;               /* connected to the keeper that launched us */
    int listen_fd;               /* where a later keeper attaches, replacing the one before; or -1 */
    json_t *isolation;           /* what `hello` reports */
    const struct error *failure; /* if set, every request fails with it, and we exit when the stream ends */
};

/* Runs the loop until `shutdown`. Watches made before the call keep working. */
_Noreturn void guest_serve(const struct guest_setup *setup);
