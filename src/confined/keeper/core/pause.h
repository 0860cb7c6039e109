/* `pause`, `resume` and `status`. The guest does the pausing, and `runtime` remembers it for a later keeper.
 */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_pause, handle_resume;

/* How the sandbox is paused, or NULL. */
const char *keeper_paused_by(const struct keeper *keeper);
/* True, with the reason, while the sandbox is paused. */
bool pause_refusal(const struct keeper *keeper, struct error *why);
/*
 * Takes the guest's first answer to `hello`. True if it is paused: nothing in it could answer, so its
 * services and CAs are then taken up only when it is resumed.
 */
bool pause_adopt(struct keeper *keeper, const json_t *hello);
/* True from then until they have been. */
bool pause_defers_services(void);
/* Lets a paused sandbox run, so that its programs can save their work as it stops. */
void pause_lift(struct keeper *keeper);
