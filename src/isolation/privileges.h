/* Capabilities. isolation_confine() and sandbox_resume() are implemented beside this. */
#pragma once

#include "base/error.h"

/* Leaves PID 1 what the sandbox's root may have, and the right to mount, across one exec. */
int privileges_limit_init(struct error *err);
