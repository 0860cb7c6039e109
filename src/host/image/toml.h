/* The part of TOML that registries.conf uses: tables, arrays, booleans and one-line strings. No I/O. */
#pragma once

#include "lib/base/json.h"

/* Returns an object, or NULL with an error that gives the line. */
json_t *toml_parse(const char *text, struct error *err);
