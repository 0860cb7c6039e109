/* What has been left in the sandbox: processes that still run, and files that Hutch did not put there. */
#pragma once

#include "lib/io/mux.h"

/* The names of the first few programs that run, but for the guest's own helpers. */
json_t *leftovers_programs(void);
int leftovers_request(struct channel *channel, json_t *request, struct error *err);
