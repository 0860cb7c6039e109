/* The tools that need no browser: the shell and files. The work itself is done inside, as agent. */
#pragma once

#include "confined/keeper/core/keeper.h"

keeper_handler tool_shell_exec, tool_file_read, tool_file_write, tool_file_list;
