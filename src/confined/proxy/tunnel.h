/*
 * Tunnels out of the sandbox. One that goes to a secret's host is handed to the secrets proxy, with the
 * protocol that its first bytes show. Any other is relayed untouched.
 */
#pragma once

#include "confined/proxy/handover.h"

/* Takes over both streams. */
struct tunnel *tunnel_start(const struct trip *trip);
/* These are as for a handover. */
void tunnel_count(struct tunnel *tunnel);
void tunnel_cancel(struct tunnel *tunnel);
/* It relays what may be TLS or HTTP to a host that has got a secret since. A new connection is filtered. */
bool tunnel_is_outdated(const struct tunnel *tunnel);
