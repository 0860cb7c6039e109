/* The screen over an X display: a client of the X11 driver, which runs inside and so is hostile. */
#pragma once

#include "computer/screen.h"
#include "placement/link.h"

/* Starts the driver on `display`, such as ":1". One that ends is started again by the next operation. */
struct screen *x11_screen_create(struct guest_link *guest, const char *display, struct size size);
