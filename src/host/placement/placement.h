/*
 * Where a sandbox runs. A placement yields a byte stream to a guest, and says what it can provide. Code
 * above it assumes no shared filesystem or kernel, and refuses an option that the placement lacks.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/io/stream.h"
#include "model/options/site.h"

enum {
    PROVIDES_MOUNTS = 1 << 0,
    PROVIDES_NESTING = 1 << 1,
    PROVIDES_IMAGES = 1 << 2,
    PROVIDES_LIMITS = 1 << 3,
    PROVIDES_OWN_IMAGES =
        1 << 4,               /* --template names an image that the placement fetches, not one of our store */
    PROVIDES_POLICY = 1 << 5, /* the proxy is the only way out, so the network's rules hold */
    PROVIDES_COPIES = 1 << 6, /* its files are on this machine, for `snapshot` and `fork` */
    PROVIDES_RUNTIME_CLASS = 1 << 7,
};

enum fate {
    FATE_RUNNING,
    FATE_UNREACHABLE,
    FATE_STOPPED,
    FATE_GONE
};

struct placement {
    const char *name;
    const char *scheme, *usage; /* how its --on begins, and its whole form; NULL if that is just `name` */
    unsigned provides;
    /* If set, the guest is elsewhere. The calls below then take seconds, and remote.h stands in for `launch`.
     */
    const struct transport *transport;

    /* Refuses a configuration that cannot work here, before anything is created: dir_fd is -1. */
    int (*check)(const struct site *site, struct error *err);
    /* Starts a guest and returns its socket, at once. If it cannot build the sandbox, its answers say why. */
    int (*launch)(const struct site *site, struct error *err);
    /* Reaches the guest that is already running. ERR_NOT_FOUND means that there is none. */
    int (*attach)(const struct site *site, struct stream **stream, struct error *err);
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

/* `text` is what --on takes. */
const struct placement *placement_find(const char *text, struct error *err);
const struct placement *site_placement(const struct site *site, struct error *err);
