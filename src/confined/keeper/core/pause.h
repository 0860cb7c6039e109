/* `pause` and `resume`. The guest does the pausing, and runtime.json remembers it for a later keeper. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_pause, handle_resume;

/* Takes up how an earlier keeper left it: paused by `method`, or running if that is NULL. */
void pause_note(struct keeper *keeper, const char *method);
/*
 * Takes what the guest's greeting says. True if it is paused: nothing in it could answer, so its
 * services and CAs are then taken up only when it is resumed.
 */
bool pause_adopt(struct keeper *keeper, const char *paused_by);
/* Lets a paused sandbox run, so that its programs can save their work as it stops. */
void pause_lift(struct keeper *keeper);
