/* The guest's half of the file tools. Each takes over the channel, and runs in a worker with agent's rights.
 */
#pragma once

#include "io/mux.h"

/* Sends up to `limit` bytes of `path`, from `offset`, on the main lane. */
void file_tools_read(struct channel *channel, json_t *request);
/* Replaces `path` with the `size` bytes on the main lane. */
void file_tools_get(struct channel *channel, json_t *request);
void file_tools_write(struct channel *channel, json_t *request);
void file_tools_list(struct channel *channel, json_t *request);
