/* The guest's file operations. Each takes over the channel, and runs in a worker with agent's rights. */
#pragma once

#include "io/mux.h"

/* Unpacks the main lane at `path`, as `name` if that is a folder. */
void files_tree_put(struct channel *channel, json_t *request);
/* Packs `path` onto the main lane. */
void files_tree_get(struct channel *channel, json_t *request);
