/* The route to the browser: its WebSockets, and the /json pages through which clients find them. */
#pragma once

#include "confined/gateway/gateway.h"

#include <sys/queue.h>

/* Set `guest`, and zero the rest. */
struct cdp_route {
    struct guest_link *guest;
    struct gateway_browser browser; /* its port is 0 while there is none */
    bool locked;
    LIST_HEAD(, client) clients;
};

/* See gateway_set_browser(). */
void cdp_route_set_browser(struct cdp_route *route, const struct gateway_browser *browser);
/* Cuts every client at once, with whatever was queued either way, and refuses new ones until unlocked. */
void cdp_route_lock(struct cdp_route *route, bool locked);
void cdp_route_announce_download(struct cdp_route *route, const char *method, json_t *params);
/* Takes over the client's stream, unless it fails. */
int cdp_route_serve(struct cdp_route *route, const struct admitted *request, struct error *err);

/* Points each WebSocket URL in one of Chromium's /json pages at `base`. To be freed; NULL if `body` is not
 * JSON. */
char *cdp_listing_rewrite(const char *body, size_t length, const char *base);
