/* The operations of `hutch net`. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_net_allow, handle_net_deny, handle_net_rm, handle_net_set, handle_net_log;

/* Sets aside room on the disk, so that a deny rule can be stored when it is full. */
void keeper_reserve_for_rules(const struct keeper *keeper);
