/* The parts of hutch-x11 that talk to the display. */
#pragma once

#include "inside/x11/connection.h"
#include "lib/base/buf.h"
#include "model/protocol/x11_wire.h"

/* capture.c: the encoded picture, which is valid until the next call, or NULL. */
const struct buf *capture(const struct x11_capture *request, struct error *err);

/* clients.c: waiting for other programs to catch up with the events that they have been sent. */
enum catch_up {
    CAUGHT_UP, /* or it has gone, or there is none */
    CANNOT_TELL,
    STILL_BUSY,
};
void clients_init(void);
/* Waits for the program that has the keyboard's focus. */
enum catch_up clients_await_focused(int milliseconds);
/* Waits for the window manager, if there is one. */
void clients_await_manager(int milliseconds);

/* input.c: releases all that this driver or a dead one holds. */
void input_reset(void);
int input_perform(const struct x11_event *events, size_t count, struct error *err);

/* keyboard.c: releases the keys, and gives back the keycodes, that this driver or a dead one took. */
void keyboard_reset(void);
/* Performs a run of X11_KEY and X11_TEXT events. Afterwards only keys that are held are still borrowed. */
int keyboard_perform(const struct x11_event *events, size_t count, struct error *err);
