/*
 * A service is a `struct service` in a file of its own, and one line in the table of services.c. This layer
 * keeps each one's state, and restores it after a keeper's crash. The row supplies the rest: it starts
 * processes in the guest, named NAME or NAME.PART, and says when they are ready.
 */
#pragma once

#include "confined/keeper/core/keeper.h"
#include "confined/keeper/services/services.h"
#include "lib/io/waiters.h"
#include "model/protocol/guest.h"
#include "model/status.h"

enum service_state {
    SERVICE_STOPPED,
    SERVICE_STARTING,
    SERVICE_READY,
    SERVICE_FAILED
};

/* What runtime.json has of each. `options` are the arguments of the start that made it. */
RECORD(saved_service, (TEXT, status, .otherwise_text = "stopped"), (TEXT, detail), (JSON, options),
       (JSON, facts));
/* The options that mean the same to every service that has them. */
RECORD(screen_options, (TEXT, size), (BOOL, record_video), (BOOL, shared_control));

struct service;
typedef void service_fn(struct service *service);
/* One step of a start, with the answer that it waited for, if any. If it fails, so does the service. */
typedef int service_step(struct service *service, json_t *result, struct error *err);

/* A struct of the row's own, which this layer fills. */
struct service_data {
    const struct record *record;
    void *value;
};

struct service {
    /* The row. All but `name` is optional. */
    const char *name;
    const char *start_operation, *stop_operation; /* without them, it is up while another stands on it */
    struct service *stands_on;    /* while it is `live`: it then fails with that, and shows that one's URLs */
    struct service *companion;    /* runs beside it; see `join` */
    struct service_data options;  /* the arguments of its start */
    struct service_data facts;    /* stored with its state, for a later keeper */
    const char *program_variable; /* from which a client takes the option `program` */
    /* What commands find in their environment while it is up. */
    json_t *(*variables)(const struct service *service);
    /*
     * Fits the arguments of a start to the other services, or refuses them, before anything changes. It may
     * name another service as the `use` that the sandbox is put to.
     */
    int (*settle)(json_t *arguments, const char **use, struct error *err);
    service_step *start; /* the first of those that end in service_ready() */
    service_step *adopt; /* the same for a respawned keeper, which found it ready and its processes alive */
    /* Whether it is just `stopped` when its program exits with 0, unasked. */
    bool (*may_quit)(const struct service *service);
    /* Asks it to end by itself. Returns how long its processes get before any signal. */
    int64_t (*farewell)(struct service *service, int64_t grace_ms);
    /*
     * Undoes `start` or `adopt`, and cancels all that is pending. Called from the loop: straight after a
     * failure, so that no call is left waiting, or once a stop has ended the processes.
     */
    service_fn *release;
    /*
     * Deals with what the processes left behind, and ends in service_tidied(), which stops and starts wait
     * for. It has only `options` and `facts` to go by, and may be repeated by a later keeper.
     */
    service_fn *tidy;
    /* For one that others stand on: a connection to it, on which it speaks first. */
    struct stream *(*dial)(struct mux *guest);
    /* Adds URLs and the like to the status of a ready service: itself, or one that it supports. */
    void (*describe)(const struct service *service, struct service_status *entry);

    /*
     * For a companion. It may set `companion_state` of a service that is about to be ready, and then owes it
     * service_joined(). After `leave` it owes service_left().
     */
    service_fn *join, *leave;

    /* For a row that has no one state, and so follows the keeper's events by itself. */
    const char *resume_operation; /* goes on with a start that has not finished */
    void (*serve)(struct channel *client, bool resumes);
    void (*greeted)(const json_t *processes);
    void (*restored)(void), (*stopping)(void);
    void (*process_changed)(const struct guest_service *news);
    void (*describe_all)(struct sandbox_status *status);

    /* Its state, which rows may read. */
    struct keeper *keeper;
    enum service_state state;
    struct screen_options screen;
    bool live;       /* set by `start` */
    bool overstayed; /* for `tidy`: it was asked to end by itself, and had to be signalled */
    void *companion_state;
    struct channel *request; /* that a step waits for */

    /* The rest belongs to service.c and service_calls.c. */
    json_t *arguments;     /* NULL until it has been started once */
    bool unreleased;       /* `release` is due */
    bool winding_down;     /* until its processes are gone, and it has tidied up */
    bool processes_gone;   /* of the wind-down that is under way */
    bool adopted;          /* from an earlier keeper */
    int64_t farewell_ends; /* by loop_now(), or 0 if it was not asked to end by itself */
    service_step *next, *on_error;
    struct timer *prompt_release;
    struct error failure, leftover; /* the second has a message while something is not given back */
    struct waiters waiters;
    service_step *on_base;     /* while it waits for what it stands on */
    struct stream *base_probe; /* once its program has ended, as `failure` describes */
    struct timer *base_probe_deadline;
    bool quit;                    /* that program exited with 0 */
    struct service_report report; /* of a stop; see service_report_of() */
};

/* Starting or ready. */
bool service_is_up(const struct service *service);
/*
 * These end a step, and return 0. A request to the guest is stolen. If it fails, the service does, unless
 * there is an `on_error`, which finds the reason in `err`. Nothing may follow a stop, so once the service is
 * no longer starting, no request is sent and no answer is passed on.
 */
int service_ask(struct service *service, json_t *request, int64_t milliseconds, service_step *next,
                service_step *on_error);
int service_ask_monitor(struct service *service, const char *op, json_t *members, service_step *next);
/* Asks the guest for the paths of these programs, which it steals. */
int service_find(struct service *service, json_t *programs, service_step *next);
/* From its answer: one of those paths, to be freed, or NULL. */
char *service_found(const json_t *answer, size_t index);
/* Starts what it stands on if need be, and goes on once that is ready. */
int service_await_base(struct service *service, service_step *next);
void service_ready(struct service *service);
service_step service_last_step; /* which only calls that */
/* For good: its processes are stopped, and only a new start replaces it. Ignored while it is being stopped.
 */
void service_fail(struct service *service, const struct error *why);
/* Stores its options and facts now. Each change of state does that too. */
void service_save(struct service *service);
/* Stops it, with nobody to answer. */
void service_begin_stop(struct service *service);
/* For `release`: what to tell the calls that are cut short. */
void service_why_ended(const struct service *service, struct error *why);
/* Gives the command that starts it again, with the switches and the profile that it had. Returns -1. */
int service_hint_to_start(const struct service *service, struct error *err);
/* While it is being stopped, for whoever asked: what was cut short, and what could not be saved. */
void service_note_ended(struct service *service, const char *text);
void service_note_unsaved(struct service *service, const struct error *err);
/* With `err`, something could not be given back: `stop` reports it, and the next one tries again. */
void service_tidied(struct service *service, const struct error *err);
/* With `err`, the companion could not begin. */
void service_joined(struct service *service, const struct error *err);
void service_left(struct service *service);
