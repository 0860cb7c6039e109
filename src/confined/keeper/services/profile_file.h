/* The two files that Hutch writes in the browser's profile. Both are as hostile as the rest of it. */
#pragma once

#include "confined/keeper/commands/command.h"
#include "confined/tools/browser/cdp.h"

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
