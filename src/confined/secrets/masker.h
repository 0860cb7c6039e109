/*
 * A filter on hostile bytes that replaces what a mask_set holds. No I/O.
 *
 * For a server that TLS has verified, it holds back only the bytes that could begin a match, and its output
 * does not depend on how the input is cut. Any other bytes may be a keeper's, which would learn from that
 * whether it had guessed a value's beginning. So of those it holds back a tail of a fixed length, whatever
 * that has, until masker_release(). If a value was let go in part, the rest is still replaced.
 */
#pragma once

#include "confined/secrets/mask_set.h"
#include "lib/base/buf.h"

/* Initialise the first fields. The set may gain entries meanwhile. */
struct masker {
    const struct mask_set *set;
    bool is_unverified;
    bool keeps_length; /* each replacement is cut or filled up to the size of what it replaces */
    size_t matches;
    struct buf held;
    size_t covered; /* of those, the first are passed on or replaced already, but could begin a value */
};

/* Appends to `out`, unless that is NULL. After `last`, nothing is held, and another text may begin. */
void masker_feed(struct masker *masker, const char *data, size_t length, bool last, struct buf *out);
/* For unverified bytes: lets go of all but the last `kept`. */
void masker_release(struct masker *masker, size_t kept, struct buf *out);
/* How many of the bytes that it holds are a last word, which more input might make a value. */
size_t masker_last_word(const struct masker *masker);
void masker_finish(struct masker *masker);

/* A masked copy of a whole text, to be freed. */
char *mask_text(const struct mask_set *set, bool is_unverified, const char *text);
