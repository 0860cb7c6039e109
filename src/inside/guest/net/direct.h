/* Serving programs that ignore the proxy: their lookups, and their redirected connections. */
#pragma once

#include "lib/base/error.h"

/* Takes over the listener of redirect_install(), and starts the resolver. */
int direct_start(int listen_fd, struct error *err);
