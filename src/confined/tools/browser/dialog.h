/* JavaScript dialogs and crashes, which both stop a tab from answering, and browser_dialog. */
#pragma once

#include "confined/tools/core/job.h"

/* From now until the page closes, a dialog or a crash ends the calls that it would hold up. */
void dialogs_watch(struct toolset *toolset);
/* The open dialog that stands between a job and the active tab, borrowed, or NULL. */
json_t *dialog_in_the_way(const struct job *job);
/* Fails a job with ERR_DIALOG_OPEN. */
void dialog_refuse(struct job *job, json_t *dialog);
