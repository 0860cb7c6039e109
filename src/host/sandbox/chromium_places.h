/* Finding a Chromium on this machine. */
#pragma once

#include "model/chromium_places.h"

/* The newest version there on this machine, to be freed, or NULL. INSIDE means as in the `host` template. */
char *chromium_on_host(const struct chromium_place *place);
bool chromium_is_snap(const char *path);
