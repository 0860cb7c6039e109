/* The driver's connection to the X server. */
#pragma once

#include "base/error.h"
#include "io/loop.h"

#include <xcb/xcb.h>

struct display {
    xcb_connection_t *x;
    xcb_window_t root;
    int width, height;
};

/* Connects to $DISPLAY. The process exits when the server goes. */
int display_open(struct display *display, struct error *err);
/* Returns once the server has handled all that was sent. */
void display_sync(struct display *display);

/*
 * Calls `fn` once the program that has the keyboard has read all the events sent to it so far, or after a
 * pause if it cannot be asked. One wait may be pending at a time.
 */
void display_await_client(struct display *display, loop_fn *fn, void *context);
