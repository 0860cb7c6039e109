/* The start and the end of a stream of any length, in bounded memory. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/json.h"

/* Set the two limits, and zero the rest. */
struct ends {
    size_t head_max, tail_max;
    struct buf head, tail;
    uint64_t total;
};

void ends_add(struct ends *ends, const char *data, size_t length);
bool ends_have_gap(const struct ends *ends);
/* A copy that keeps only `size` of each end, which is no more than either limit. To be cleared. */
struct ends ends_shorten(const struct ends *ends, size_t size);
/* A JSON string of whole characters, with a line in place of what is left out. */
json_t *ends_text(const struct ends *ends);
void ends_clear(struct ends *ends);

/* `length`, less the bytes of a last UTF-8 character that is incomplete. */
size_t whole_characters(const char *text, size_t length);
