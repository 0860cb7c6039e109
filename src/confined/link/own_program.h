/* Running one of Hutch's helper programs inside a sandbox, which sees none of our files. */
#pragma once

#include "confined/link/link.h"

/* Copies in the one for the guest's machine. NULL, and no call of `done`, if there is none to send. */
struct channel *own_program_send(const struct guest_link *guest, const char *name, channel_done_fn *done,
                                 void *context, struct error *err);
/* The `exec` request that runs the copy as the user of services. `argument` may be NULL. */
json_t *own_program_request(const char *name, const char *argument);
