/* `status`, which asks the guest and so shows when that has gone silent. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_status;

/* The error for a guest that has not answered for this long. Returns -1. */
int status_fail_for_silence(const struct keeper *keeper, int64_t milliseconds, struct error *err);
