/*
 * This machine's persistent profiles, in profiles/ID of the state folder. A profile is in use for as long
 * as anyone holds its lock. What its `data` folder holds was written by a sandbox, and is never read here.
 */
#pragma once

#include "lib/base/json.h"

/* Creates the profile if need be, and returns a descriptor that holds its lock. `*data` is to be freed. */
int profile_claim(const char *state_root, const char *id, const char *sandbox, char **data,
                  struct error *err);
/* An array of {id, created, last_used, in_use_by}, sorted. A damaged one has a `detail`. */
int profile_list(const char *state_root, json_t **profiles, struct error *err);
int profile_remove(const char *state_root, const char *id, struct error *err);

/* The same for any placement. `on` is what --on takes. What a remote one lists is hostile. */
int profile_list_on(const char *on, json_t **profiles, struct error *err);
int profile_remove_on(const char *on, const char *id, struct error *err);
