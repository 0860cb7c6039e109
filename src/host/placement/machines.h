#pragma once

#include "lib/base/error.h"

/* A hash of the guests for all architectures, as a caller does not know yet which it will meet. */
const char *machine_guests_hash(struct error *err);
