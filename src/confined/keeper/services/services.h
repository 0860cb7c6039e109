/* All the services, as the rest of the keeper sees them. service.h tells how to write one. */
#pragma once

#include "confined/keeper/core/keeper.h"
#include "model/protocol/guest.h"
#include "model/status.h"

/* What stopping some services cut short, and what it could not save. */
struct service_report {
    json_t *ended;        /* texts, or NULL */
    struct error failure; /* the first, if it has a message; later ones are among `ended` */
};
typedef void service_report_fn(void *context, const struct service_report *report);

/* Before any other. */
void services_create(struct keeper *keeper);
/* Adds to the programs' environment, for those that `saved` records as up. */
void services_add_variables(json_t *env);
/* Takes up the processes that the guest reports in its greeting. */
void services_greeted(const json_t *processes);
/* Then, or after a pause: takes up what `saved` records, and starts what has yet to start. */
void services_restore(const json_t *processes);
/* What an operation does to a service. With a verb, services_serve() is its handler. */
enum service_verb {
    VERB_NONE,
    VERB_START,
    VERB_STOP,
    VERB_RESUME,
    VERB_TOOL, /* uses the screen or the browser */
};
enum service_verb services_verb(const char *operation);
void services_serve(const char *operation, struct channel *client, json_t *arguments);
/* The `launch` of a gateway_setup, whose context is the keeper. */
struct admitted;
int services_serve_launch(void *context, const struct admitted *request, struct error *err);
void services_process_changed(const struct guest_service *news);
/* Stops them all, with `grace_ms` for work under way, then calls `fn`: at once if none is running. */
void services_stop(int64_t grace_ms, service_report_fn *fn, void *context);
/*
 * Adds to `status->services`, an object, and may set `failed` and `detail`. While services_restore() is due
 * it says how the last keeper left them, without their URLs.
 */
void services_describe(struct sandbox_status *status);
