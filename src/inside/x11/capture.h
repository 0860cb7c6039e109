/* Pictures of the screen. */
#pragma once

#include "inside/x11/wire.h"
#include "lib/base/buf.h"
#include "lib/base/error.h"

/* The encoded picture, which is valid until the next call, or NULL. */
const struct buf *capture(const struct x11_capture *request, struct error *err);
