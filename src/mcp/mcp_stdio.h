/* MCP's stdio transport: a message a line. */
#pragma once

#include "mcp/session.h"

/* Serves stdin and stdout, turning the loop, until the client has gone. */
void mcp_serve_stdio(struct session *session);
