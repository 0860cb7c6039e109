/* The request `capture`. The picture goes on the main lane. */
#pragma once

#include "io/mux.h"
#include "x11/display.h"

void capture_request(struct display *display, struct channel *channel, json_t *request);
