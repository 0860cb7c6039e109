/*
 * Services, as the keeper sees them. This layer keeps each one's status, makes callers wait for it, and
 * restores it after a keeper's crash. A kind supplies the rest: it starts processes in the guest, named
 * KIND or KIND.PART, and says when they are ready.
 */
#pragma once

#include "confined/keeper/core/keeper.h"

enum service_status {
    SERVICE_STOPPED,
    SERVICE_STARTING,
    SERVICE_READY,
    SERVICE_FAILED
};

struct service {
    struct keeper *keeper;
    const struct service_kind *kind;
    enum service_status status;
    const char *detail; /* why it failed, or NULL */
    json_t *options;    /* the arguments of the `start` that made it */
    json_t *facts;      /* an object of the kind's own, stored by service_ready() for a later keeper */
    void *state;        /* the kind's own, between `start` or `adopt` and `release` */
    bool overstayed;    /* for `tidy`: it was asked to end by itself, and had to be signalled */
};

struct service_kind {
    const char *name;
    /* Optional. Refuses the arguments of a `start` before anything changes. */
    int (*check)(const json_t *arguments, struct error *err);
    /* Optional. Fits those arguments to the other services that are running, or refuses them. */
    int (*settle)(const struct keeper *keeper, json_t *arguments, struct error *err);
    /* Optional. Names and values in turn, then NULL: what commands find in their environment while it is up.
     */
    const char *const *variables;
    /* Brings it up, and ends in service_ready() or service_fail(), which it may call at once. */
    void (*start)(struct service *service);
    /* The same for a respawned keeper, which found the service ready and its processes alive. */
    void (*adopt)(struct service *service);
    /* Optional. Whether it is just `stopped` when its program exits with 0, unasked. */
    bool (*may_quit)(const struct service *service);
    /* Optional. Asks a ready service to end by itself. Returns how long its processes get before any signal.
     */
    int64_t (*farewell)(struct service *service, int64_t grace_ms);
    /*
     * If `state` is set: cancels all that is pending, and frees it. Called from the loop: straight after a
     * failure, so that no call is left waiting, or once a stop has ended the processes.
     */
    void (*release)(struct service *service);
    /*
     * Optional. Deals with what the processes left behind, and ends in service_tidied(), which stops and
     * starts wait for. It has only `options` and `facts` to go by, and may be repeated by a later keeper.
     */
    void (*tidy)(struct service *service);
    /* Adds URLs and the like to the entry of a ready service in `status`. */
    void (*describe)(struct service *service, json_t *entry);
};

/*
 * One step of a start: a request to the guest, which it steals. Nothing may follow a stop, so once the
 * service is no longer starting, no request is sent (the result is NULL) and no answer is passed on.
 */
typedef void service_answer_fn(struct service *service, json_t *result, const struct error *err);
struct channel *service_ask(struct service *service, json_t *request, int64_t milliseconds,
                            service_answer_fn *fn);

/* With `err`, something could not be given back: `stop` reports it, and the next one tries again. */
void service_tidied(struct service *service, const struct error *err);
/* While it is being stopped, for whoever asked: what was cut short, and what could not be saved. */
void service_note_ended(struct service *service, const char *text);
void service_note_unsaved(struct service *service, const struct error *err);
void service_ready(struct service *service);
/* For good: its processes are stopped, and only a new `start` replaces it. Ignored while it is being stopped.
 */
void service_fail(struct service *service, const struct error *why);

/*
 * Calls `fn` once the named service is ready, at once if it already is. Otherwise it fails `client`:
 * with computer_failed and the detail, or with unavailable if the service is not running.
 */
typedef void service_ready_fn(struct service *service, struct channel *client, json_t *arguments);
void service_when_ready(struct keeper *keeper, const char *name, struct channel *client, json_t *arguments,
                        service_ready_fn *fn);
/* For `release`: what to tell the calls that are cut short. */
void service_why_ended(const struct service *service, struct error *why);
/* Gives the command that starts it again, with the switches and the profile that it had. Returns -1. */
int service_hint_to_start(const struct service *service, const struct keeper *keeper, struct error *err);
struct service *service_find(const char *name);
/* Stops it, if it is up, with nobody to answer. */
void service_halt(struct service *service);
/* Starting or ready. */
bool service_is_up(const struct service *service);

/* A live service stands on the display, and fails with it. Its kind says so by the fact "live", in `start`.
 */
bool service_is_live(const struct service *service);
/* Starts the display if need be, and calls `fn` once it is ready, unless the service has ended by then. */
void service_await_display(struct service *service, void (*fn)(struct service *service));

/* The operations KIND_start and KIND_stop. A stop answers {"ended"}, or fails if something was not saved. */
void service_start(struct keeper *keeper, const char *name, struct channel *client, json_t *arguments);
void service_stop(const char *name, struct channel *client);

/* Takes up what `runtime` records, given the processes that the guest reports. */
void services_restore(struct keeper *keeper, const json_t *processes);
/* The guest says that one of its processes has ended, or is ready again. */
void services_process_changed(const char *process, const char *status, const char *detail);
/* `report` is borrowed: {"ended": [what was cut short]}, with "error" if something could not be saved. */
typedef void services_stopped_fn(void *context, json_t *report);
/* Stops them all, with `grace_ms` for work under way, then calls `fn`: at once if none is running. */
void services_stop(int64_t grace_ms, services_stopped_fn *fn, void *context);
json_t *services_describe(void);
/* Before services_restore(): how the last keeper left them, without their URLs. */
json_t *services_describe_recorded(const struct keeper *keeper);
/* Adds the `variables` of those that `runtime` records as up. */
void services_add_variables(const struct keeper *keeper, json_t *env);
