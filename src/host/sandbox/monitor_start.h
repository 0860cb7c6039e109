/* Starting a sandbox's monitor, and what that finds open besides the descriptors of model/protocol/monitor.h.
 */
#pragma once

#include "host/sandbox/sandbox.h"
#include "model/protocol/monitor.h"

#define SIDE_BY_SIDE "Hutch's bin and libexec folders must stay side by side"

enum {
    MONITOR_PERMITS_FD = MONITOR_LEASE_FD + 1,
    MONITOR_REPORT_FD, /* gets one byte once the guest and the keeper are started, or else a struct error */
    MONITOR_FD_END
};

/*
 * `lock_fd` is from keeper_lock_take(). It fills the sandbox's `monitor` and `keeper`, and if `tied` its
 * `lease_fd`. The monitor launches the guest, if that is on this machine and not running.
 */
int monitor_start(const struct site *site, int lock_fd, bool tied, struct sandbox *sandbox,
                  struct error *err);
