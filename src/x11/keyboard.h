/*
 * From keysyms to the keys of the display's keyboard. One that no key has gets a spare key on loan.
 * Programs read the map only when they come to an event, so a loan must stand until they have.
 */
#pragma once

#include "x11/display.h"

/* Reads the map anew, as a viewer may have changed it, and ends the loans that a killed driver left. */
void keyboard_refresh(struct display *display);
/* The key that gives `keysym` without Shift, or 0. */
xcb_keycode_t keyboard_find(xcb_keysym_t keysym);
/* The key on loan to `keysym`, which it gives whatever is held. 0 if no spare key is left. */
xcb_keycode_t keyboard_borrow(struct display *display, xcb_keysym_t keysym);
bool keyboard_has_loans(void);
/* Lets the spare keys be lent again. With `restore`, they also mean nothing again. */
void keyboard_end_loans(struct display *display, bool restore);

xcb_keysym_t keysym_of_character(uint32_t character);
