/* The apps of a computer file. They start one after another, each once the one before it is ready. */
#pragma once

#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/waiters.h"

/* Takes up the processes that the guest reports. */
void apps_restore(struct keeper *keeper, const json_t *processes);
/* Then, once the services are restored too: starts the apps that have yet to start. */
void apps_go_on(void);
/* The guest's service_changed. */
void apps_process_changed(const json_t *news);
/* The sandbox is stopping: those who wait for its apps get the reason. */
void apps_abandon(void);
/* Adds the apps, and why the computer has failed. */
void apps_describe(json_t *status);

/* True, with the reason, once a final check has failed. */
bool apps_refusal(struct error *why);
/* False unless apps are being started. Otherwise `fn` is called when that is over. */
bool apps_defer(struct channel *client, json_t *arguments, waiter_fn *fn, void *context);

/* Starts the apps that are down, and answers with the status once all are ready. */
keeper_handler handle_start;
/* The same, but only for a round that an earlier call or keeper has not finished. */
keeper_handler handle_apps_continue;
