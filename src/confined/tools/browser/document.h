/* Running the scripts of share/page/ in a document's isolated world. */
#pragma once

#include "confined/tools/browser/refs.h"
#include "confined/tools/core/job.h"

enum script_answer {
    ANSWER_VALUE,  /* what the method returns */
    ANSWER_HANDLE, /* a Runtime.RemoteObject for it */
    ANSWER_NODES,  /* for an array of nodes, a Runtime.DeepSerializedValue of each */
};

struct script_call {
    const char *script, *method;
    json_t *request;    /* stolen, and may be NULL */
    const char *handle; /* optional: the id of an object, which becomes the method's second argument */
    enum script_answer answer;
};

/* The `state` of a job that makes these calls must begin with this, zeroed. */
struct visit {
    job_step *next;
    enum script_answer answer;
    const char *method; /* with `params`, what to send once the world is known */
    struct document document;
    json_t *params;
    json_t *sessions; /* those that may hold handles, as keys */
};

/* These give `next` NULL if the document has gone. */
void document_call(struct job *job, const struct document *document, struct script_call call, job_step *next);
/* A handle for a DOM.BackendNodeId. */
void document_resolve(struct job *job, const struct document *document, json_int_t node, job_step *next);
/* For the job's clean_up. Releases every handle. */
void visit_finish(struct job *job);
