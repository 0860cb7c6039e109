/* Watches of folders whose events are kept until a client asks for them, on any later connection. */
#pragma once

#include "confined/keeper/core/keeper.h"

void handle_watcher_create(struct keeper *keeper, struct channel *client, json_t *arguments);
void handle_watcher_take(struct keeper *keeper, struct channel *client, json_t *arguments);
void handle_watcher_remove(struct keeper *keeper, struct channel *client, json_t *arguments);
