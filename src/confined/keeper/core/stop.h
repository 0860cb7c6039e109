/* The end of a keeper's life: services, then the guest, then this process. */
#pragma once

#include "confined/keeper/core/keeper.h"

/* Call it once the life cycle says so. More calls do nothing. */
void stop_begin(struct keeper *keeper);
/* Answers at the end, with what was cut short as `ended`, and why not all was saved as `unsaved`. */
keeper_handler handle_stop;
