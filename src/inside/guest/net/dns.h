/* Answering the workload's DNS queries (RFC 1035) from a table. No I/O. */
#pragma once

#include "inside/guest/net/names.h"

#include <stddef.h>

enum {
    DNS_MESSAGE_MAX = 512
};

/*
 * Writes the reply to a hostile datagram and returns its length, or 0 if none is due. A host name gets
 * its address in `names`, or 127.0.0.1 under `localhost`, and has no record of any other type.
 */
size_t dns_answer(struct names *names, const uint8_t *query, size_t length, uint8_t reply[DNS_MESSAGE_MAX]);
