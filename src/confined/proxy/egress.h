/* The sandbox's only way out. Runs in the keeper; all that comes from a client is hostile. */
#pragma once

#include "confined/proxy/grants.h"
#include "lib/io/stream.h"
#include "model/network/policy.h"

struct egress;

/* Takes over the log's descriptor. Cheap: it is on the start-up path. */
struct egress *egress_open(const char *sandbox, int journal_fd, const struct network_config *network,
                           struct error *err);
/* The hosts whose connections go to the secrets proxy. Fill it before the first. */
struct grants *egress_grants(struct egress *egress);
/* Cuts the tunnels whose host has got a secret, so that their clients connect again. */
void egress_cut_outdated(struct egress *egress);
/* Cuts every connection, and logs it. */
void egress_close_all(struct egress *egress);
/* Takes new rules, and cuts the connections that they refuse. */
int egress_set_rules(struct egress *egress, const struct network_config *network, struct error *err);
/* The log's entries for the connections that are still open. */
json_t *egress_list_open(const struct egress *egress);

/* These take over a connection made inside: to the proxy, to a --host-port, or to `host` past the proxy. */
void egress_serve_proxy(struct egress *egress, struct stream *client);
void egress_serve_host_port(struct egress *egress, struct stream *client, int port);
void egress_serve_direct(struct egress *egress, struct stream *client, const char *host, int port);
