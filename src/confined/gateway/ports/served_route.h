/* The gateway's reverse proxy, to the IDE and to ports inside. */
#pragma once

#include "confined/gateway/ports/served.h"
#include "confined/link/link.h"
#include "lib/http/reader.h"

struct served_route {
    struct guest_link *guest;
    int browser_port; /* Chromium's debugging port, which only the CDP route may reach; or 0 */
    size_t connections;
};

/* Takes over the client and its reader, which holds the first head, unless it fails. */
int served_route_serve(struct served_route *route, const struct served *served, struct stream *client,
                       struct http_reader *reader, struct error *err);
/* Fails for a port that is never served. */
int served_route_check_port(const struct served_route *route, int port, struct error *err);
