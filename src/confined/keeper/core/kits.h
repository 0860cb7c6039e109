/* Running the steps of a sandbox's kits at each start, before anything else may run. */
#pragma once

#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/waiters.h"

/* Begins once the guest has answered the greeting and has its CAs. Call it after each of those. */
void kits_set_up(struct keeper *keeper);
/* False if `operation` can go ahead. Otherwise it has failed, or `fn` is called when the set-up is over. */
bool kits_defer(struct keeper *keeper, const char *operation, struct channel *client, json_t *request,
                waiter_fn *fn);
/* True, with the reason, if this start's set-up has failed in a sandbox that stays up. */
bool kits_refusal(const struct keeper *keeper, struct error *why);
/* For a stop: gives up the present step, and lets those who wait go. */
void kits_cancel(void);

void kits_add_variables(const struct keeper *keeper, json_t *env);
/* Adds the state of the set-up, and the URLs of the kits' ports. */
void kits_add_status(struct keeper *keeper, json_t *status);
