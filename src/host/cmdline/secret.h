/* Taking a secret from the user, and telling the sandboxes that have it. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

/* From a hidden prompt, or all of stdin if that is no terminal. It stops a little past the longest value. */
int secret_ask(const char *prompt, struct buf *input, struct error *err);
/* After a change in the store. `sandbox` is NULL for a shared secret. */
int secret_announce(const char *sandbox, const char *id, struct error *err);
