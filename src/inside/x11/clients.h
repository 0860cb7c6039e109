/* Waiting for other programs on the display to catch up with the events that they have been sent. */
#pragma once

#include "inside/x11/connection.h"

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
