/* Capabilities. isolation_confine() and sandbox_resume() are implemented beside this. */
#pragma once

#include "lib/base/error.h"

/* Leaves PID 1 what the sandbox's root may have, and the right to mount, across one exec. Without
 * `setuid_works`, no program inside gains privilege. With it, one gains at most what root there has. */
int privileges_limit_init(bool setuid_works, struct error *err);
