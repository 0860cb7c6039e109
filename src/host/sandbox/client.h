/* Talking to a sandbox's keeper. */
#pragma once

#include "host/placement/placement.h"
#include "lib/io/mux.h"
#include "model/protocol/monitor.h"

/* Connects to a running sandbox. The error says whether it is missing, stopped or unreachable. */
struct mux *client_connect(const char *name, struct error *err);
struct mux *client_connect_site(const struct site *site, struct error *err);
/* Takes over a connected socket. */
struct mux *client_from_fd(int fd);

/* A request for an operation. `arguments` is borrowed, and may be NULL. Some need a permit (permit.h). */
json_t *client_request(const char *operation, json_t *arguments);
/* Turns the loop until the answer is in. Steals `request`; `result` may be NULL. */
int client_call(struct mux *keeper, json_t *request, int64_t milliseconds, json_t **result,
                struct error *err);
/* Connects to a running sandbox for that one call, and gives its permit. */
int client_ask(const char *name, const char *operation, json_t *arguments, int64_t milliseconds,
               json_t **result, struct error *err);

static inline void cleanup_client(struct mux **keeper)
{
    mux_destroy(*keeper);
}
#define AUTO_CLIENT __attribute__((cleanup(cleanup_client)))
