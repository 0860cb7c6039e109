/*
 * The state folder. Each sandbox has sandboxes/NAME/, and a command that starts, stops or removes it holds
 * flock() on that folder. keeper_lock.h tells whether it is running.
 */
#pragma once

#include "host/placement/placement.h"
#include "lib/base/state.h"

#define KEEPER_SOCKET "keeper.sock"
#define KEEPER_LOG "keeper.log"

/* The names of the folders in sandboxes/, sorted. */
int store_list(char ***names, struct error *err);
/* Chooses and makes the artifacts folder for a new sandbox, and notes the choice in its configuration. */
int store_make_artifacts_dir(const struct site *site, struct error *err);

/* Opens a sandbox's folder into `site`, without its configuration. `name` must outlive it. */
int site_open(struct site *site, const char *name, bool create, struct error *err);
/* The same, holding the folder's lock until site_finish(). Waits for it up to `wait_seconds`. */
int site_open_locked(struct site *site, const char *name, bool create, unsigned wait_seconds,
                     struct error *err);
/* site_open() of a sandbox that exists, and site_load(). */
int site_read(struct site *site, const char *name, struct error *err);

/* Deletes the files of a sandbox that is not running, but for its artifacts. The folder stays if
 * `keep_folder`. */
int site_erase(const struct site *site, bool keep_folder, struct error *err);
/* The same, but the secrets that were set for it stay for its successor, as after a failed first start. */
int site_erase_but_secrets(const struct site *site, struct error *err);
/* The object that `status` prints, without services. */
json_t *site_describe(const struct site *site, const char *state);
/*
 * Replaces what a keeper's status says of its configuration with what the state folder says. Accepts NULL.
 * A keeper may have been taken over, and programs act on the name and the paths in its status.
 */
void restate_stored_facts(const char *name, json_t *status);
