/* What an action on an element sets off: a navigation, a popup, a dialog or a file chooser. */
#pragma once

#include "confined/tools/core/job.h"

struct aftermath;

/* Starts listening, before the action. */
struct aftermath *aftermath_watch(struct job *job, const json_t *document);
/* Accepts NULL. */
void aftermath_destroy(struct aftermath *aftermath);

/* A dialog ends the job: as a success, with {"dialog"}, only while the action itself is under way. */
void aftermath_set_acting(struct aftermath *aftermath, bool acting);
/* Goes on when the pages that began to load have loaded, or after 10 s. */
void aftermath_await_loads(struct aftermath *aftermath, job_step *next);
/* Until the end, a file chooser of the document is reported instead of shown. */
void aftermath_catch_chooser(struct aftermath *aftermath);
/* The DOM.BackendNodeId of the input whose chooser has opened, or 0. */
json_int_t aftermath_chooser(const struct aftermath *aftermath);
