/*
 * Keeps secrets out of what a server sends in a protocol that we do not know, such as ssh. Lengths are kept.
 * Its peer may wait for the very last byte, so only a long last word is held back, until a pause. No I/O.
 */
#pragma once

#include "confined/secrets/masker.h"

/* Initialise the masker's set, and finish the masker. */
struct raw_filter {
    struct masker masker;
    char opening[8]; /* the first bytes */
    size_t opening_length;
};

/*
 * A relay_filter_fn. It refuses a server that answers in TLS or HTTP, to a client that hid from us that it
 * speaks those: their replies can be encrypted or compressed.
 */
bool raw_filter_feed(void *filter, const char *data, size_t length, bool last, struct buf *out);
