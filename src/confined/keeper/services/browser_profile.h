/* The folder in which the browser keeps its state: a fresh one, or a persistent profile. */
#pragma once

#include "confined/keeper/services/service.h"

bool browser_profile_is_persistent(const struct service *service);
/* Gets the folder, and notes it as the fact "profile". */
int browser_profile_open(struct service *service, struct error *err);
/* The guest's request that clears what earlier browsers left in the way. */
json_t *browser_profile_clearing(const struct service *service);
/*
 * Once Chromium has gone: deletes a fresh folder, or checks that a persistent one could be written and gives
 * it back. Ends in service_tidied().
 */
void browser_profile_close(struct service *service);
/* Reports that a stop may have lost what was new in a persistent profile. */
void browser_profile_note_unsaved(struct service *service, const struct error *cause);
