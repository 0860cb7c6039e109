/* remote.json, in the sandbox's folder: what was last learnt of a sandbox that runs elsewhere. */
#pragma once

#include "lib/base/record.h"
#include "model/placement.h"

/* `id` is its name over there, which no other sandbox of any user has. `state`: running, stopped or gone. */
RECORD(remote_state, (INTEGER, version), (TEXT, id), (TEXT, state), (TEXT, detail));

/* Before its launch, the texts are NULL. */
struct remote_state remote_state_load(const struct site *site);
/* The first call makes up the id. */
int remote_state_save(const struct site *site, const char *state, const char *detail, struct error *err);
bool remote_state_is(const struct site *site, const char *state);
/* To be freed. "none" before its launch. */
char *remote_id(const struct site *site);
/* Gives up on whatever is there: `kill` and `remove` then do nothing. */
void remote_forget(const struct site *site);
