/*
 * Sandboxes' links, through the server's one port. The server only finds the sandbox: its gateway judges
 * Host, Origin and token, and is reached through the keeper's own socket, never by a port number.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/http/server.h"

/* Points the links in a status, or in the result of `port`, at the server as this caller reaches it. */
void links_present_status(const struct http_head *request, json_t *status);
void links_present_port(const struct http_head *request, const char *sandbox, json_t *result);
