/* The sizes of environment variables with which a program can still be started. */
#pragma once

#include "lib/base/json.h"

/* `env` is an object of names and strings, or NULL. */
int variables_check_size(json_t *env, struct error *err);
