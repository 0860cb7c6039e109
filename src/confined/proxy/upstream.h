/* The host's own proxy, as its variables name it. No I/O. */
#pragma once

#include "model/network/destination.h"

struct upstream {
    struct destination proxy;
    char authorization[1400]; /* the value for Proxy-Authorization, or empty */
};

/*
 * Returns 1 and fills `upstream` if the connection goes through a proxy, and 0 if it does not. An error,
 * which never quotes the variable, means that it should but cannot. `is_http` picks http_proxy over
 * https_proxy.
 */
int upstream_choose(const struct destination *destination, bool is_http, struct upstream *upstream,
                    struct error *err);
