/* The operations of `hutch net`. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_net_allow, handle_net_deny, handle_net_rm, handle_net_set, handle_net_log;

/* For monitor_connect(), with the keeper as `context`. */
void keeper_take_config(void *context, json_t *config);
