/* What an action on an element sets off: a navigation, a popup, a dialog or a file chooser. */
#pragma once

#include "confined/tools/browser/refs.h"
#include "confined/tools/core/job.h"

struct effects;

/* Starts listening, before the action. `document` stays borrowed. */
struct effects *effects_watch(struct job *job, const struct document *document);
void effects_destroy(struct effects *effects);

/* A dialog ends the job: as a success, with {"dialog"}, only while the action itself is under way. */
void effects_set_acting(struct effects *effects, bool acting);
/* Goes on when the pages that began to load have loaded, or after 10 s. */
void effects_await_loads(struct effects *effects, job_step *next);
/* While `catching`, a file chooser of the document is reported instead of shown. */
void effects_catch_chooser(struct effects *effects, bool catching);
/* The DOM.BackendNodeId of the input whose chooser has opened, or 0. */
json_int_t effects_chooser(const struct effects *effects);
