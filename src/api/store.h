/*
 * The state folder. Each sandbox has sandboxes/NAME/, and two locks say what is happening to it:
 *
 * - A command that starts, stops or removes the sandbox holds flock() on the folder.
 * - Its holder and keeper share a lock on the file "lock" for as long as either lives. Each also locks a
 *   byte of its own there, which lets the kernel tell us its pid. No pid is ever stored.
 */
#pragma once

#include "base/state.h"
#include "placement/placement.h"

#define KEEPER_SOCKET "keeper.sock"
#define KEEPER_LOG "keeper.log"

/* The names of the folders in sandboxes/, sorted. */
int store_list(char ***names, struct error *err);
char *store_artifacts_dir(const struct site *site);

/* Opens a sandbox's folder into `site`, without its configuration. `name` must outlive it. */
int site_open(struct site *site, const char *name, bool create, struct error *err);
/* The same, holding the folder's lock until site_finish(). Waits for it up to `wait_seconds`. */
int site_open_locked(struct site *site, const char *name, bool create, unsigned wait_seconds,
                     struct error *err);
/* ERR_NOT_FOUND means that the folder is only what an interrupted start or removal left behind. */
int site_load(struct site *site, struct error *err);
/* site_open() of a sandbox that exists, and site_load(). */
int site_read(struct site *site, const char *name, struct error *err);
void site_finish(struct site *site);
#define AUTO_SITE __attribute__((cleanup(site_finish)))
#define SITE_INIT    \
    {                \
        .dir_fd = -1 \
    }

/* Deletes the files of a sandbox that is not running, but for its artifacts. The folder stays if
 * `keep_folder`. */
int site_erase(const struct site *site, bool keep_folder, struct error *err);
/* The same, but the secrets that were set for it stay for its successor, as after a failed first start. */
int site_erase_but_secrets(const struct site *site, struct error *err);
/* The object that `status` prints, without services. */
json_t *site_describe(const struct site *site, const char *state);

enum keeper_role {
    ROLE_HOLDER = 1,
    ROLE_KEEPER
};

bool keeper_is_alive(const struct site *site);
/* Waits until no holder or keeper lives, and returns a descriptor that holds their lock. */
int keeper_lock_take(const struct site *site, unsigned wait_seconds, struct error *err);
/* For the holder and the keeper themselves, with that descriptor. */
void keeper_lock_sign(int lock_fd, enum keeper_role role);
/* Kills the holder and the keeper, and returns once they are gone. */
int keeper_kill(const struct site *site, struct error *err);
