/*
 * Where a replacement is built. It is a sandbox with a name of its own, whose folder also holds the new
 * settings. Exchanging the two folders, in one system call, is the moment at which it takes effect. So after
 * any interruption the folder that has the repository's name is whole, and settling is always the same: adopt
 * the settings in it, if it has any, and remove the other.
 */
#pragma once

#include "host/repo/repo.h"

#define STAGED_SETTINGS "repository.json"

/* Zero-initialise it. */
struct staging {
    char *name; /* of the staged sandbox; NULL unless this is open */
    char *lock_path;
    int lock_fd;
    pid_t guard; /* or 0 */
    int guard_fd;
};

/* Keeps other set-ups and removals of the repository out, settles, and loads repo->settings anew. */
int staging_open(struct staging *staging, struct repo *repo, struct error *err);
void staging_close(struct staging *staging);
#define AUTO_STAGING __attribute__((cleanup(staging_close)))

/* Forks a process that settles if this one dies. The loop must not have turned yet. */
int staging_guard(struct staging *staging, struct repo *repo, struct error *err);
/* Has that process also start the repository's sandbox, which this one is about to stop. */
void staging_promise_restart(const struct staging *staging);

/* Stops both sandboxes, and exchanges their folders. On failure they are where they were. */
int staging_swap(const struct staging *staging, const struct repo *repo, struct error *err);
int staging_settle(const struct staging *staging, struct repo *repo, struct error *err);
/* For all other commands: settles what a power cut left. It is quick if there is nothing. */
int staging_settle_if_idle(struct repo *repo, struct error *err);
