/* Clients' calls on services. One that needs a service to settle first waits, and is then run from the top.
 */
#pragma once

#include "confined/keeper/services/service.h"

/* A stop answers {"ended"}, or fails if something was not saved. The context is the service. */
waiter_fn service_serve_start, service_serve_stop;
/*
 * False if the service is ready. While it is starting, `again` is called later with it as the context.
 * Otherwise `client` has failed: with computer_failed and the detail, or with unavailable.
 */
bool service_defer(struct service *service, struct channel *client, json_t *arguments, waiter_fn *again);
/* Gives the command that starts it again, with the switches and the profile that it had. Returns -1. */
int service_hint_to_start(const struct service *service, struct error *err);
