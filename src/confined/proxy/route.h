/* What the kernel's routing table says about an address. Sends no packet. */
#pragma once

#include "lib/base/error.h"
#include "model/network/address.h"

/*
 * Whether traffic to the address stays on this machine, as of now. Unlike a list of interfaces, this
 * covers whole ranges routed to the machine itself, as cloud load balancers set up.
 */
int route_is_local(const struct address *address, bool *is_local, struct error *err);
