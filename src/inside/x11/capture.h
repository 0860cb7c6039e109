/* Pictures of the screen. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "x11/wire.h"

/* The encoded picture, which is valid until the next call, or NULL. */
const struct buf *capture(const struct x11_capture *request, struct error *err);
