/* Performs the events of a request. */
#pragma once

#include "inside/x11/connection.h"
#include "model/protocol/x11_wire.h"

/* Releases all that this driver or a dead one holds. */
void input_reset(void);
int input_perform(const struct x11_event *events, size_t count, struct error *err);
