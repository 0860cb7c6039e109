/* Where the server takes connections. Each sets what it learns in `server`, and says where it listens. */
#pragma once

#include "lib/base/error.h"

/* On --listen, with TLS if it has a certificate. */
int listen_on_network(char **url, struct error *err);
/* On a unix socket in a new folder that only the user can enter. */
int listen_privately(char **path, struct error *err);
void listen_stop(void);
