/*
 * How a remote placement reaches its machine, container or pod. remote.c does all the rest: it has the guest
 * copied there, and runs it as inside/remote/remote_end.h describes. Everything that comes back is hostile.
 */
#pragma once

#include "host/placement/placement.h"
#include "lib/base/process.h"

struct transport {
    bool isolates; /* the guest builds a sandbox there. Otherwise it adopts what it finds itself in */
    /* Refuses an address or a configuration that cannot work, and connects to nothing. */
    int (*check)(const struct site *site, struct error *err);
    /* The host's command that runs `argv` there, with stdin and stdout attached and no terminal. */
    char **(*command)(const struct site *site, const char *const *argv);
    /*
     * Optional. Such a command has failed, and `why` has what it said. Tells whether the place is stopped,
     * gone or just unreachable, and may give a better reason. It must not take longer than `timeout_ms`.
     */
    enum fate (*explain)(const struct site *site, int64_t timeout_ms, struct error *why);
    /* Optional. Makes the place before the first launch, or leaves nothing; and deletes it, if it exists. */
    int (*create)(const struct site *site, struct error *err);
    int (*destroy)(const struct site *site, struct error *err);
    /* Optional. Corrects the `isolation` that the guest reports with what cannot be seen from inside. */
    void (*describe)(const struct site *site, json_t *isolation);
};

/* What follows the scheme in the sandbox's --on. */
const char *remote_address(const struct site *site);
/* Its name over there, which no other sandbox of any user has: NAME-RANDOM. "none" before its launch. */
char *remote_id(const struct site *site);
/* `prefix` and then `argv`, copied: for `command`. */
char **remote_join(const char *const *prefix, const char *const *argv);

int remote_check(const struct site *site, struct error *err);
int remote_attach(const struct site *site, struct stream **stream, struct error *err);
bool remote_is_running(const struct site *site);
int remote_kill(const struct site *site, struct error *err);
int remote_remove(const struct site *site, struct error *err);
int remote_open_profile(const struct site *site, const char *id, char **path, struct error *err);
int remote_close_profile(const struct site *site, struct error *err);

/* The members that every remote `struct placement` has alike. */
#define REMOTE_OPERATIONS                                                                                 \
    .check = remote_check, .attach = remote_attach, .is_running = remote_is_running, .kill = remote_kill, \
    .remove = remote_remove, .open_profile = remote_open_profile, .close_profile = remote_close_profile

extern const struct placement docker_placement, podman_placement;
extern const struct placement exec_placement, kubernetes_placement, ssh_placement;
