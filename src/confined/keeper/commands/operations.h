/* The operations that run commands in the guest. docs/protocol.md describes them. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler handle_exec, handle_command_start, handle_command_attach, handle_command_input,
    handle_command_control, handle_command_list;
/* shell_tools.c: the tools that need no browser. The work itself is done inside, as agent. */
keeper_handler tool_shell_exec, tool_file_read, tool_file_write, tool_file_list;
/* watchers.c: watches of folders, whose events are kept until a client asks, on any later connection. */
keeper_handler handle_watcher_create, handle_watcher_take, handle_watcher_remove;

/* Leaves an operation to the guest, with the client's lanes and messages. */
void command_forward(struct keeper *keeper, struct channel *client, const char *operation, json_t *arguments);
