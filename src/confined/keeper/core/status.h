/* `status`, which asks the guest and so shows when that has gone silent. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_status;
/* What the keeper knows without asking. */
json_t *keeper_describe(struct keeper *keeper);
