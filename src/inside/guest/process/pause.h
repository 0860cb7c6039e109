/* `pause` and `resume`: halting all but PID 1, by the sandbox's freezer if it has one, or else by signals. */
#pragma once

#include "lib/base/error.h"

/* "freezer" or "signals" from the beginning of a pause to its end, and otherwise NULL. */
const char *pause_method(void);
/* Lets everything run again, if it is paused. */
int pause_end(struct error *err);
