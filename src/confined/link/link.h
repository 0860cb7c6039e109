/* A keeper's way to its guest. Holders keep the link, and read `mux` anew for each request. */
#pragma once

#include "host/placement/placement.h"
#include "lib/io/mux.h"

#include <limits.h>

struct guest_link {
    struct mux *mux; /* NULL while no guest is attached, in which case requests fail */
    const struct placement *placement;
    struct site site;
    /* As the guest's `hello` gave them, which is before any service starts. */
    char machine[32], workspace[PATH_MAX], service_home[PATH_MAX];
};
