/* Pictures of the screen. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"
#include "model/protocol/x11_wire.h"

/* The encoded picture, which is valid until the next call, or NULL. */
const struct buf *capture(const struct x11_capture *request, struct error *err);
