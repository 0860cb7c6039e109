/* One sandbox's keeper: what its parts share. There is one in each keeper process. */
#pragma once

#include "placement/link.h"

enum {
    KEEPER_SECRET_SIZE = 32
};

struct keeper {
    struct guest_link guest; /* guest.site has the sandbox's name, folder and configuration */
    json_t *runtime;         /* what a respawned keeper must know; see keeper_save() */
    json_t *isolation;       /* as the guest reported it; NULL before its first answer */
    bool stopping;

    /* These belong to the holder, so they survive a crash of the keeper and change after a stop. */
    uint8_t secret[KEEPER_SECRET_SIZE]; /* every token is derived from it; never stored */
    int gateway_fd;                     /* listening on 127.0.0.1 */

    struct egress *egress;
    struct gateway *gateway;
};

/* Writes `runtime` to runtime.json, which a new holder starts without. A failure is logged. */
void keeper_save(struct keeper *keeper);
/* The object that `status` prints. */
json_t *keeper_describe(struct keeper *keeper);

/* Serves one operation of api/operations.c. `arguments` are valid and borrowed. See dispatch.c. */
typedef void keeper_handler(struct keeper *keeper, struct channel *client, json_t *arguments);
