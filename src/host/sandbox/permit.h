/*
 * Permits: how a monitor tells what the user asked for from what a keeper merely says. Before a client sends
 * the keeper a request that changes the configuration, or names a profile or a program of the host, it writes
 * a digest of that into a FIFO in the sandbox's folder. The monitor reads it, and no keeper can open it.
 * This takes no room on the disk, and never blocks.
 */
#pragma once

#include "model/options/site.h"

#define PERMIT_LACKING "the sandbox's monitor has no word that you asked for"

/* For a client that has connected, with any request. If this fails, the monitor's refusal tells. */
void permit_request(const char *sandbox, const char *operation, const json_t *arguments);

/* Opens that FIFO for a new monitor. */
int permits_open(const struct site *site, struct error *err);
/* In the monitor: takes in those that have come. */
void permits_collect(int fd);
/* In the monitor: grants what permit_request() would. */
void permits_grant(const char *operation, const json_t *arguments);
/* Uses up the one for this request, and voids earlier ones that it could undo: a keeper cannot reorder them.
 */
int permit_spend(const char *operation, const json_t *arguments, struct error *err);
/* For the "profile_id", "program" or "host_program" of a service's start. Those last as the monitor does. */
int permit_check(const char *parameter, const char *value, struct error *err);
