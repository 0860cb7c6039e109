/* A connection that the keeper has handed over. All that the keeper says of it is hostile, like its bytes. */
#pragma once

#include "confined/secrets/mask_set.h"
#include "lib/io/mux.h"
#include "lib/tls/tls.h"
#include "model/secret/grant.h"

/* What all connections share. */
struct holdings {
    struct mux *monitor;
    struct secrets_update secrets;
    struct mask_set *masks;
    struct tls_context *tls;
};

/* Takes over the socket on which its job comes, and the upstream's, which may be -1. */
void connection_start(struct holdings *holdings, int keeper_fd, int upstream_fd);
