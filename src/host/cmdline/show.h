/* Status objects, for people or as JSON. Both return the exit status. */
#pragma once

#include "model/status.h"

int show_status(json_t *json);
int show_list(json_t *list);

/* Says on stderr which network rules the kits add. */
void show_kit_rules(const struct config *config);
