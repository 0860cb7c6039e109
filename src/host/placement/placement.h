/*
 * Acting on the place where a sandbox runs. Unless that has PROVIDES_QUICK_CALLS, each call but `is_running`
 * may take minutes. model/placement.h says what each placement provides.
 */
#pragma once

#include "model/placement.h"

struct placement {
    /* Refuses a configuration that cannot work here, before anything is created: dir_fd is -1. */
    int (*check)(const struct site *site, struct error *err);
    /*
     * Starts a guest and returns its socket, at once. If it cannot build the sandbox, its answers say why.
     * Without PROVIDES_DIRECT_LINK, remote.h stands in for this and for `connect`.
     */
    int (*launch)(const struct site *site, struct error *err);
    /* Returns a socket to the guest that is already running. ERR_NOT_FOUND means that there is none. */
    int (*connect)(const struct site *site, struct error *err);
    bool (*is_running)(const struct site *site);
    /* Ends all the sandbox's processes without their help, if there are any, and returns once they are gone.
     */
    int (*kill)(const struct site *site, struct error *err);
    /* Deletes the files of a sandbox that is not running. */
    int (*remove)(const struct site *site, struct error *err);

    /*
     * Shows a folder of the machine that runs the sandbox inside the running sandbox, read-only, at
     * `target`. It is there for every request sent afterwards. Repeating it changes nothing. May be NULL.
     */
    int (*lend_folder)(const struct site *site, const char *path, const char *target, struct error *err);

    /*
     * Makes the running sandbox the one user of a persistent profile, which is created if need be, and gives
     * the folder's path inside, to be freed. That holds, whatever becomes of the caller, until the sandbox
     * ends or close_profile() succeeds. A sandbox has one profile at a time.
     */
    int (*open_profile)(const struct site *site, const char *id, char **path, struct error *err);
    /* Takes the folder away, if there is one, and frees the profile. Fails while a process inside uses it. */
    int (*close_profile)(const struct site *site, struct error *err);
};

const struct placement *site_placement(const struct site *site, struct error *err);
