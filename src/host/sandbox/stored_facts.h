/* A keeper may have been taken over, and programs act on the name and the paths in its status. */
#pragma once

#include "lib/base/json.h"

/* Replaces what a keeper's status says of its configuration with what the state folder says. Accepts NULL. */
void restate_stored_facts(const char *name, json_t *status);
