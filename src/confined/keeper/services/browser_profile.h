/* The folder in which the browser keeps its state: a fresh one, or a persistent profile. */
#pragma once

#include "confined/keeper/commands/command.h"
#include "confined/keeper/services/service.h"
#include "confined/tools/browser/cdp.h"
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

/* profile_file.c: the two files that Hutch writes there, which are as hostile as the rest of it. */

/* Set the first four members, and zero the rest. */
struct profile_work {
    struct keeper *keeper;
    const char *profile;
    struct cdp *cdp; /* for cookies */
    void (*done)(const struct error *err);

    struct steps steps;
    char path[PATH_MAX];
    const struct command *reading;
    json_t *stored;
};

/* Before Chromium starts: it is to offer to save no password, address or card. Other settings stay. */
void profile_enforce_preferences(struct profile_work *work);
/*
 * These carry session cookies from one run of a persistent profile to the next. The headless shell never
 * stores them, and full Chromium restores them only along with the old tabs, so they go into a file of ours.
 */
void profile_save_cookies(struct profile_work *work);
void profile_restore_cookies(struct profile_work *work);
/* Accepts one that is zeroed, or over. */
void profile_work_cancel(struct profile_work *work);
