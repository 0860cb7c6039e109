/* The scripts of share/page/, which run in pages. */
#pragma once

#include "lib/base/json.h"

/* The text of NAME.js, as a new string, or NULL. */
json_t *page_script(const char *name, struct error *err);
