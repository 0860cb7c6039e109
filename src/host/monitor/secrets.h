/* The monitor's part in a sandbox's secrets: it alone reads the store, and it runs the secrets proxy. */
#pragma once

#include "model/options/config.h"
#include "model/options/site.h"

/* Returns the socket that every keeper gets. The proxy starts when a connection is handed over on it. */
int secrets_open(const struct site *sandbox, struct error *err);
/* Reads the store, and returns a secrets_view. */
json_t *secrets_describe(void);
/* The same, once a running proxy has the change. `done`, which borrows the view, may be called at once. */
void secrets_refresh(void (*done)(void *context, json_t *view), void *context);
