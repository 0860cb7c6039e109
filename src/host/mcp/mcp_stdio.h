/* MCP's stdio transport: a message a line. */
#pragma once

#include "host/mcp/session.h"

/* Serves stdin and stdout, turning the loop, until the client has gone. */
int mcp_serve_stdio(struct session *session, struct error *err);
