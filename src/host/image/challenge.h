/* The WWW-Authenticate header, with which a registry says how to log in. No I/O. */
#pragma once

#include "lib/base/json.h"

/* Adds {SCHEME: {PARAMETER: VALUE}} to `challenges`, with names in lower case, as far as it makes sense. */
void challenge_parse(const char *header, json_t *challenges);
