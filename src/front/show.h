/* Status objects, for people or as JSON. Both return the exit status. */
#pragma once

#include <jansson.h>

int show_status(json_t *status);
int show_list(json_t *list);
