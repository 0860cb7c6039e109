/* `exec`, and the commands that outlive the connection that started them. See docs/protocol.md. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_exec, handle_command_start, handle_command_attach, handle_command_input,
    handle_command_control, handle_command_list;

/* Leaves an operation to the guest, with the client's lanes and messages. */
void command_forward(struct keeper *keeper, struct channel *client, const char *operation, json_t *arguments);
