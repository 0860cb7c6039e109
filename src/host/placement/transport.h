/*
 * How a remote placement reaches its machine, container or pod. remote.c does all the rest: it has the guest
 * copied there, and runs it as model/protocol/remote.h describes. Everything that comes back is hostile.
 */
#pragma once

#include "host/placement/remote_state.h"
#include "lib/base/process.h"
#include "lib/base/strv.h"

struct transport {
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

extern const struct transport container_transport, exec_transport, kubernetes_transport, ssh_transport;

/* NULL for a placement that needs none. */
const struct transport *transport_find(const struct placement_kind *kind);
