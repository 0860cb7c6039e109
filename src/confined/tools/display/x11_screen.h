/* The sandbox's X display as a screen. */
#pragma once

#include "confined/tools/core/screen.h"
#include "confined/tools/display/x11_link.h"

/* The driver starts with the first operation. `guest` and `display` must outlive the screen. */
struct screen *x11_screen_create(const struct guest_link *guest, const char *display, struct size size);
struct x11_link *x11_screen_link(struct screen *screen);
