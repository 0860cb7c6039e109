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

/* Fails with that code and hint unless the host has the program. */
int transport_needs(const char *program, enum error_code code, const char *hint, struct error *err);
/* Runs a command of the host, with a line of JSON or else `input_fd` as its stdin. Any status but 0 fails. */
int transport_run(char *const *argv, const json_t *input, int input_fd, int64_t timeout_ms, size_t limit,
                  struct buf *output, struct error *err);
