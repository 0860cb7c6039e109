/* The operations of `hutch net`. */
#pragma once

#include "keeper/keeper.h"

keeper_handler handle_net_allow, handle_net_deny, handle_net_rm, handle_net_log;
