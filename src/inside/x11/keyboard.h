/* Keys and text. */
#pragma once

#include "inside/x11/connection.h"
#include "model/protocol/x11_wire.h"

/* Releases the keys, and gives back the keycodes, that this driver or a dead one took. */
void keyboard_reset(void);
/* Performs a run of X11_KEY and X11_TEXT events. Afterwards only keys that are held are still borrowed. */
int keyboard_perform(const struct x11_event *events, size_t count, struct error *err);
