/* What the monitor and the keeper give up, and when. docs/security.md has the effects and their limits. */
#pragma once

#include "host/placement/placement.h"

/* The monitor, first of all, and so each keeper: no tracing or reading by the user's other processes. */
void privileges_hide_memory(void);
/*
 * The keeper, once it has the stream to its guest, and before it reads a byte from it. What it still needs
 * done goes through deputy.h. A stage that the kernel refuses is logged.
 */
void privileges_confine_keeper(const struct site *site);
