/* Starting a sandbox's holder, and what that finds open. */
#pragma once

#include "host/placement/placement.h"

#include <sys/types.h>

enum {
    HOLDER_LISTEN_FD = 3,
    HOLDER_LOCK_FD,
    HOLDER_LEASE_FD, /* open only for a throwaway sandbox */
    HOLDER_GUEST_FD, /* the stream, open only if the guest was launched along with the holder */
    HOLDER_FD_END
};

/* Also launches the guest, if that runs on this machine and is not running. `lease_fd` may be -1. */
pid_t holder_spawn(const struct site *site, int listen_fd, int lock_fd, int lease_fd, struct error *err);
