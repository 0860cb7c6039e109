/*
 * When Xvnc dies its clients follow at once, and the guest may report any of those deaths first. So before
 * a client's own is believed, the display is asked for a sign of life.
 */
#pragma once

#include "lib/io/loop.h"
#include "lib/io/mux.h"

struct display_death;

/*
 * Calls `fn` once the display has answered, or has had time to be reported dead. The pointer is invalid
 * from then on.
 */
struct display_death *display_death_start(struct mux *guest, loop_fn *fn, void *context);
/* Accepts NULL. */
void display_death_cancel(struct display_death *display_death);
