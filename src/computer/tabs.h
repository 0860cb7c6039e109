/* browser_navigate and browser_tabs. */
#pragma once

#include "computer/job.h"

extern const struct tool tabs_tools[];

/* Each fails the job and returns NULL if it cannot give what is asked. */

/* The active tab, unless it has crashed. */
const struct tab *job_live_tab(struct job *job);
/* A file of share/page, as a new string. */
json_t *job_page_script(struct job *job, const char *name);
