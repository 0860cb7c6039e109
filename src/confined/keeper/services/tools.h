/* Passing tool calls to the computer, once the service that they need is ready. */
#pragma once

#include "confined/keeper/core/keeper.h"

/* `request` names a tool that tool_find() knows, and is valid. */
void keeper_call_tool(struct keeper *keeper, struct channel *client, json_t *request);
