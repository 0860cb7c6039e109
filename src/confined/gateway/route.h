/* What the gateway gives its routes. */
#pragma once

#include "confined/gateway/exposure.h"
#include "confined/gateway/gateway.h"
#include "lib/http/head.h"

/* A request that has been admitted. Everything is borrowed. */
struct admitted {
    struct stream *client; /* the head has been consumed */
    const struct http_head *head;
    const char *base; /* the WebSocket URL up to and with the token, as this client reaches it */
    const char *path; /* the rest of the target: empty, or from a "/" or "?" on */
    bool inside;
    const struct exposure *exposure;
};
