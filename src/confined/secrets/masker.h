/*
 * A filter on hostile bytes that replaces what a mask_set holds. Its output does not depend on how the input
 * is cut, and it holds back only the bytes that could begin a match. No I/O.
 */
#pragma once

#include "confined/secrets/mask_set.h"
#include "lib/base/buf.h"

/* Initialise the first field or two. The set may gain entries meanwhile. */
struct masker {
    const struct mask_set *set;
    bool keeps_length; /* each replacement is cut or filled up to the size of what it replaces */
    size_t matches;
    struct buf held;
    size_t covered; /* of those, the first are replaced already, but could begin another value */
};

/* Appends to `out`, unless that is NULL. After `last`, nothing is held, and another text may begin. */
void masker_feed(struct masker *masker, const char *data, size_t length, bool last, struct buf *out);
void masker_finish(struct masker *masker);

/* A masked copy of a whole text, to be freed. */
char *mask_text(const struct mask_set *set, const char *text);
