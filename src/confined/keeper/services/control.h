/* Who drives the screen and the browser: the agent, a person, or with --shared-control both. */
#pragma once

#include "confined/keeper/core/keeper.h"
#include "model/status.h"

/* Puts what `saved` records into effect. Call it before the loop turns, and when a service's record
 * changes. */
void control_enforce(struct keeper *keeper);
/* A control_request_fn, for the gateway. The context is the keeper. */
void control_on_request(void *context, const char *viewer);
/* Sets `control` and `shared_control` in a status. */
void control_describe(const struct keeper *keeper, struct sandbox_status *status);

keeper_handler control_handle;
