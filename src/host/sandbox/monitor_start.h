/* Starting a sandbox's monitor, and what that finds open. */
#pragma once

#include "host/placement/placement.h"

#include <sys/types.h>

enum {
    MONITOR_LISTEN_FD = 3,
    MONITOR_LOCK_FD,
    MONITOR_LEASE_FD, /* open only for a throwaway sandbox */
    MONITOR_GUEST_FD, /* the stream, open only if the guest was launched along with the monitor */
    MONITOR_FD_END
};

/* Also launches the guest, if that runs on this machine and is not running. `lease_fd` may be -1. */
pid_t monitor_spawn(const struct site *site, int listen_fd, int lock_fd, int lease_fd, struct error *err);
