/*
 * The handlers of the keeper's requests; docs/protocol.md has their contracts. One that returns 0 has
 * answered or watched its channel. One that returns -1 has left the answer to its caller.
 */
#pragma once

#include "lib/io/mux.h"
#include "model/protocol/guest.h"

int exec_request(struct channel *channel, json_t *request, struct error *err);
int service_start_request(struct channel *channel, json_t *request, struct error *err);
int service_stop_request(struct channel *channel, json_t *request, struct error *err);
int logs_request(struct channel *channel, json_t *request, struct error *err);
int dial_request(struct channel *channel, json_t *request, struct error *err);
int listen_request(struct channel *channel, json_t *request, struct error *err);
int find_request(struct channel *channel, json_t *request, struct error *err);
int try_nesting_request(struct channel *channel, json_t *request, struct error *err);
int leftovers_request(struct channel *channel, json_t *request, struct error *err);
