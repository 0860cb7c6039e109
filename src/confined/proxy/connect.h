/* Making a TCP connection to the first of some addresses that answers. */
#pragma once

#include "lib/io/stream.h"
#include "model/network/address.h"

struct race;
/* Gets a stream to own and the index of its address, or NULL and an errno. The race has been freed. */
typedef void race_fn(void *context, struct stream *stream, size_t index, int errnum);

struct race *race_start(const struct address_list *addresses, int port, race_fn *done, void *context);
void race_cancel(struct race *race);

/* The keeper needs descriptors to hear a deny rule or a stop, however many connections a sandbox opens. */
bool descriptor_is_reserved(int fd);

/*
 * Whether traffic to the address stays on this machine, as of now. Unlike a list of interfaces, this
 * covers whole ranges routed to the machine itself, as cloud load balancers set up.
 */
int route_is_local(const struct address *address, bool *is_local, struct error *err);
