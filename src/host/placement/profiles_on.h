/* The persistent profiles of any placement. `on` is what --on takes. Both are as in profiles.h. */
#pragma once

#include "lib/base/json.h"

/* What a remote placement lists is hostile. */
int profile_list_on(const char *on, json_t **profiles, struct error *err);
int profile_remove_on(const char *on, const char *id, struct error *err);
