/* `file_move`: renames a file without replacing another. */
#pragma once

#include "io/mux.h"

void move_request(struct channel *channel, json_t *request);
