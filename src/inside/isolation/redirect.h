/* Bringing every outgoing IPv4 TCP connection of the sandbox to one listener. */
#pragma once

#include "lib/base/error.h"

/*
 * Needs CAP_NET_ADMIN and a loopback interface that is up. Returns the listening socket. The local address
 * of a connection accepted there is the one that its client asked for. On failure, such connections go on
 * failing at once.
 */
int redirect_install(struct error *err);
