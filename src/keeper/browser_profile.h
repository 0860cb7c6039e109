/* The folder in which the browser keeps its state: a fresh one, or a persistent profile. */
#pragma once

#include "keeper/service.h"

bool browser_profile_is_persistent(const struct service *service);
/* Gets the folder, and notes it as the fact "profile". */
int browser_profile_open(struct service *service, struct error *err);
/* The guest's request that clears what earlier browsers left in the way. */
json_t *browser_profile_clearing(const struct service *service);
/* Once Chromium has gone: deletes a fresh folder, or gives a persistent one back. */
int browser_profile_close(struct service *service, struct error *err);
