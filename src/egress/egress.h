/* The sandbox's only way out. Runs in the keeper; all that comes from a client is hostile. */
#pragma once

#include "base/json.h"
#include "io/stream.h"

enum {
    EGRESS_PROXY_PORT = 3128
};

struct egress;

/* `network` is {"mode": "public" or "none", "hosts": {NAME: ADDRESS}}. Cheap: it is on the start-up path. */
struct egress *egress_create(const json_t *network, struct error *err);
void egress_destroy(struct egress *egress);

/* Both take over a connection made inside: to the proxy, or to a port given with --host-port. */
void egress_serve_proxy(struct egress *egress, struct stream *client);
void egress_serve_host_port(struct egress *egress, struct stream *client, int port);
