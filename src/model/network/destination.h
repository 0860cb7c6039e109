/*
 * Where a connection is to go. Hostile text is parsed once, into the only form that is judged, looked up
 * and shown. No I/O, so the statically linked CLI can use it too.
 */
#pragma once

#include "lib/base/error.h"
#include "model/network/address.h"

enum {
    HOST_NAME_LENGTH_MAX = 253,
    EGRESS_PROXY_PORT = 3128, /* where programs inside find the proxy */
};

struct destination {
    /* A lower-case ASCII name with no final dot, or the usual text of `address`. */
    char host[HOST_NAME_LENGTH_MAX + 1];
    int port;
    bool is_address;
    struct address address;
};

struct destination_text {
    char text[HOST_NAME_LENGTH_MAX + sizeof("[]:65535")];
};

/*
 * HOST[:PORT], with IPv6 in brackets. With `default_port` 0 the port is required. Octal, hexadecimal and
 * short forms of IPv4 are the addresses that the C library takes them for. Userinfo is refused.
 */
int destination_parse(const char *authority, int default_port, struct destination *destination,
                      struct error *err);
/* An http:// or ws:// URL. `rest` is set to its path and query, which may be empty. */
int destination_parse_url(const char *url, struct destination *destination, const char **rest,
                          struct error *err);
/* HOST:PORT, without the port if that is `default_port`. */
struct destination_text destination_format(const struct destination *destination, int default_port);

/* The NAME:IP of --add-host, both in canonical form and to be freed. Brackets around IPv6 are optional. */
int egress_parse_pin(const char *text, char **name, char **address, struct error *err);
