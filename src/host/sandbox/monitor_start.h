/* Starting a sandbox's monitor, and what that finds open. */
#pragma once

#include "host/placement/placement.h"
#include "model/protocol/monitor.h"

#include <sys/types.h>

enum {
    MONITOR_GUEST_FD = MONITOR_LEASE_FD + 1,
    MONITOR_FD_END
};

/* Also launches the guest, if that runs on this machine and is not running. `lease_fd` may be -1. */
pid_t monitor_spawn(const struct site *site, int listen_fd, int lock_fd, int lease_fd, struct error *err);
