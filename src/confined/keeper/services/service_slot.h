/* Shared by service.c, which moves services between states, and service_calls.c, which answers clients. */
#pragma once

#include "confined/keeper/core/waiters.h"
#include "confined/keeper/services/service.h"
#include "confined/keeper/services/service_report.h"

struct slot {
    struct service service;
    bool known;        /* started at least once */
    bool winding_down; /* until its processes are gone, and the kind has tidied up */
    bool untidy;
    bool adopted;          /* from an earlier keeper */
    bool processes_gone;   /* of the wind-down that is under way */
    int64_t farewell_ends; /* by loop_now(), or 0 if it was not asked to end by itself */
    struct recorder *recorder;
    struct channel *request; /* of service_ask(), whose answer goes to `answered` */
    service_answer_fn *answered;
    struct error leftover; /* why it is untidy */
    struct timer *prompt_release;
    struct error failure;
    struct waiters waiters;
    void (*on_display)(struct service *service); /* while it waits for the display */
    struct display_death *display_death;         /* into the end of its program, which `failure` describes */
    bool quit;                                   /* that program exited with 0 */
};

struct slot *slot_find(const char *name);
bool slot_is_up(const struct slot *slot);
void slot_set_status(struct slot *slot, enum service_status status);
void slot_begin_stop(struct slot *slot);
void slot_begin_start(struct slot *slot, struct keeper *keeper, json_t *options);
/* What a start or a stop of `slot` must wait for. The screen has one owner, so its services go in turn. */
struct slot *slot_unsettled(const struct slot *slot);
/* The services of the screen share one, as the stop of one may stop others. */
struct service_report *slot_report(const struct slot *slot);
/* For a stop that has been asked for: forgets earlier ones, unless it joins one that is under way. */
void slot_begin_report(const struct slot *slot);
