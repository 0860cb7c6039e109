/* The steps that tools share to act on the element that the job's `ref` names. */
#pragma once

#include "confined/tools/browser/document.h"

/* Takes the job's state. Returns false after failing the job, if the ref is not one of the active tab. */
bool element_begin(struct job *job);

/*
 * Runs a method of share/page/act.js, whose request also names the element. If it refuses, the job fails,
 * though a refusal that may pass is first retried for a second. So its `handle` must last.
 */
void element_call(struct job *job, struct script_call call, job_step *next);
/* Fails the job with an error about the element. `problem` follows the ref in the message. */
void element_refuse(struct job *job, enum error_code code, const char *problem, const char *hint);

/* Scrolls to the element, and clicks where it is hit: as the action itself, or as a step towards it. */
void element_click(struct job *job, bool is_the_action, job_step *next);
/* Goes on once the pages that the action began to load have loaded. From then on the element may be gone. */
void element_settle(struct job *job, job_step *next);

/* What the steps of an action share. It is freed with the job. */
struct element_notes {
    struct document document;
    struct effects *effects;
    json_t *expected;      /* NULL until a fill is planned */
    json_t *paths, *input; /* of an upload: its files, and the handle of the file input */
    int64_t deadline;
};

struct element_notes *element_notes(const struct job *job);
