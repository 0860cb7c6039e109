/* Commands that outlive the connection that started them. docs/protocol.md has the operations. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_command_start, handle_command_attach, handle_command_input, handle_command_control,
    handle_command_list;
