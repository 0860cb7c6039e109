/* A keeper's way to its guest. Holders keep the link, and read `mux` anew for each request. */
#pragma once

#include "lib/io/mux.h"
#include "model/placement.h"

#include <limits.h>

struct guest_link {
    struct mux *mux; /* NULL while no guest is attached, in which case requests fail */
    struct site site;
    /* As the guest's `hello` gave them, which is before any service starts. */
    char machine[32], workspace[PATH_MAX], service_home[PATH_MAX];
};
