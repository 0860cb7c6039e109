/* The request `input`: events played through XTEST, one request at a time. */
#pragma once

#include "io/mux.h"
#include "x11/display.h"

/* Releases every key and button: those of a driver that was killed, or our own as we leave. */
void input_release_all(struct display *display);
void input_request(struct display *display, struct channel *channel, json_t *request);
