/* The driver's one connection to the X server. */
#pragma once

#include "lib/base/error.h"

#include <xcb/xcb.h>

extern xcb_connection_t *x11;
extern xcb_window_t x11_root;

/* Connects to $DISPLAY, and checks that it has what the driver needs. */
int x11_connect(struct error *err);
/* Ends the process if a reply is missing because the server has gone. Otherwise returns it, even NULL. */
void *x11_checked(void *reply);
/* Makes a request and waits for its reply, which is to be freed. NULL if the server refused. */
#define X11_ASK(request, ...)                \
    ((xcb_##request##_reply_t *)x11_checked( \
        xcb_##request##_reply(x11, xcb_##request(x11, __VA_ARGS__), NULL)))

xcb_atom_t x11_atom(const char *name);
/* The modifiers and buttons that are in effect. */
uint16_t x11_state(void);
/* Of the modifiers in `which`, locks those in `locked` and unlocks the rest, with no key event. */
void x11_lock_modifiers(uint8_t which, uint8_t locked);
/* A key or button event through XTEST. The server has dealt with it before it reads the next request. */
void x11_fake(uint8_t type, uint8_t detail);
