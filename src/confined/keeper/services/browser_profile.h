/* The folder in which the browser keeps its state: a fresh one, or a persistent profile. */
#pragma once

#include "confined/keeper/services/service.h"
#include "model/arguments.h"

RECORD(browser_facts, (TEXT, profile, .otherwise_text = ""), (TEXT, profile_mode), (TEXT, engine),
       (BOOL, sandboxed), (INTEGER, port), (TEXT, path, .otherwise_text = "/"), (TEXT, active_tab),
       (BOOL, saving, .omit_default = true),   /* Chromium was asked to write a persistent profile */
       (BOOL, unsaved, .omit_default = true)); /* and its failure has been reported */

/*
 * Takes the folder that the monitor has `opened`, or with NULL a fresh one. Returns the guest's request that
 * clears what earlier browsers left in the way, or NULL.
 */
json_t *browser_profile_take(struct service *service, const json_t *opened, struct error *err);
/*
 * Once Chromium has gone: deletes a fresh folder, or checks that a persistent one could be written and gives
 * it back. Ends in service_tidied().
 */
void browser_profile_close(struct service *service);
/* Reports that a stop may have lost what was new in a persistent profile. */
void browser_profile_note_unsaved(struct service *service, const struct error *cause);
