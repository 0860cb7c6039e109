/* The end of a keeper's life: services, then the guest, then this process. */
#pragma once

#include "confined/keeper/core/keeper.h"

/* Call it once the life cycle says so. More calls do nothing. */
void stop_begin(struct keeper *keeper);
/* Only the clients are left. The life cycle announces that. */
bool stop_is_done(void);
/* Answers at the end, with `ended`: what was cut short; and `unsaved`: the error of what could not be saved.
 */
keeper_handler handle_stop;
