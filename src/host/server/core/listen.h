/* Where the server takes connections. Each sets what it learns in `server`, and says where it listens. */
#pragma once

#include "lib/base/json.h"

/* On --listen, with TLS if it has a certificate. Adds "url" to `facts`. */
int listen_on_network(json_t *facts, struct error *err);
/* On a unix socket in a new folder that only the user can enter. Adds "socket". */
int listen_privately(json_t *facts, struct error *err);
void listen_stop(void);
