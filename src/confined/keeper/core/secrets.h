/* Joining the sandbox's secrets to its proxy, and keeping up with `hutch secret`. */
#pragma once

#include "confined/keeper/core/keeper.h"

/* Fills keeper->grants, those of keeper->egress, with what the monitor handed over. */
int keeper_open_secrets(struct keeper *keeper, struct error *err);

/* Answers once the next command and the next request will see the change. */
keeper_handler handle_secrets_changed;
