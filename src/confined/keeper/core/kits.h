/* Running the steps of a sandbox's kits at each start, before anything else may run. */
#pragma once

#include "confined/keeper/core/keeper.h"
#include "model/status.h"

/* Begins, if the guest has answered the greeting and has its CAs. PHASE_SET_UP is reached at the end. */
void kits_set_up(struct keeper *keeper);
/* For a stop: gives up the present step. */
void kits_cancel(void);

void kits_add_variables(const struct keeper *keeper, json_t *env);
/* Adds the state of the set-up, and the URLs of the kits' ports. */
void kits_add_status(struct keeper *keeper, struct sandbox_status *status);
