/*
 * One tool call, written as a chain of steps. Each step ends by waiting for one thing, or by ending the
 * job. A job may be cut short during any wait: that wait is cancelled, and no further step runs.
 */
#pragma once

#include "confined/tools/core/toolset.h"
#include "lib/io/steps.h"

/* `result` is borrowed, and is NULL after a wait that yields none. */
typedef void job_step(struct job *job, json_t *result);

struct job {
    struct toolset *toolset;
    const struct tool *tool;
    json_t *arguments;
    char tab[CDP_ID_SIZE]; /* the one that it works on, if not whichever is active */
    char *refusal;         /* see job_try_cdp() */
    /* Optional. Runs when the job ends in any way, to undo what must not outlast it. */
    void (*clean_up)(struct job *job);
    void *state; /* freed after that */
    /* Optional. Ends the job when a dialog opens, in place of what its flags would make of that. */
    job_step *on_dialog;
    struct steps steps; /* what it waits for */

    /* The rest is job.c's own. */
    TAILQ_ENTRY(job) link;
    struct channel *client;
    bool started, running; /* it has had its turn; its first step has run */
    bool began_on_tab;     /* as the screen, which a display may have become since */
    json_t *result;        /* while the screenshot that goes with it is taken */
    job_step *next;
    struct timer *timer;
    unsigned tolerated; /* the errors of a CDP call that it goes on after, as 1 << code */
};

/* These end the job, which is invalid afterwards. `result` is stolen, and NULL means {}. */
void job_finish(struct job *job, json_t *result);
job_step job_done; /* with {} */
void job_fail(struct job *job, const struct error *err);
void job_refuse(struct job *job, enum error_code code, const char *format, ...) PRINTF(3);

/* These two fail the job, and return NULL, if there is no such thing. */
const struct tab *job_live_tab(struct job *job);
json_t *job_page_script(struct job *job, const char *name);
void job_keep_to_tab(struct job *job, const char *id);

/* What is to follow a wait on `steps`: its failure fails the job, and otherwise `next` runs. */
channel_done_fn *job_then(struct job *job, job_step *next);
void job_sleep(struct job *job, int64_t milliseconds, job_step *next);
/* A CDP call, with a 30 s deadline. Its failure fails the job. */
void job_cdp(struct job *job, const char *session, const char *method, json_t *params, job_step *next);
/* The same, but if the browser refuses, `next` gets NULL, with the reason in `refusal`. */
void job_try_cdp(struct job *job, const char *session, const char *method, json_t *params, job_step *next);
/* For a call that need not be answered: after any failure, or this long, `next` gets NULL. */
void job_ask(struct job *job, struct cdp *cdp, const char *session, const char *method, json_t *params,
             int64_t milliseconds, job_step *next);
