/* A sandbox's one port on the host's loopback: URLs with tokens that lead to the services inside. */
#pragma once

#include "placement/link.h"

struct gateway;

/* Takes over the listening socket. It lasts as long as the process, as must `secret` and `guest`. */
struct gateway *gateway_create(int listen_fd, const uint8_t *secret, size_t secret_size,
                               struct guest_link *guest);

/* Takes over a connection made inside, to $HUTCH_CDP_URL. It needs no token, so none enters the sandbox. */
void gateway_serve_inside(struct gateway *gateway, struct stream *client);

struct gateway_browser {
    int port;         /* Chromium's debugging port, inside */
    const char *path; /* of its WebSocket; borrowed */
    bool downloads_blocked;
    /* A client brought a tab to the front, which Chromium tells no other client. */
    void (*activated)(void *context, const char *target_id);
    void *context;
};

/* Closes every CDP client, and leads new ones to `browser`. With NULL, they get a 503. */
void gateway_set_browser(struct gateway *gateway, const struct gateway_browser *browser);
/* Passes one of the browser's events about downloads to the CDP clients that asked for them. */
void gateway_announce_download(struct gateway *gateway, const char *method, json_t *params);
/* To be freed. */
char *gateway_cdp_url(const struct gateway *gateway);
