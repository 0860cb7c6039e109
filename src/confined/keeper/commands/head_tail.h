/* The start and the end of a stream of any length, in bounded memory. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/json.h"

/* Set the two limits, and zero the rest. */
struct head_tail {
    size_t head_max, tail_max;
    struct buf head, tail;
    uint64_t total;
};

void head_tail_add(struct head_tail *ends, const char *data, size_t length);
bool head_tail_have_gap(const struct head_tail *ends);
/* A copy that keeps only `size` of each end, which is no more than either limit. To be cleared. */
struct head_tail head_tail_shorten(const struct head_tail *ends, size_t size);
/* A JSON string of whole characters, with a line in place of what is left out. */
json_t *head_tail_text(const struct head_tail *ends);
void head_tail_clear(struct head_tail *ends);

/* `length`, less the bytes of a last UTF-8 character that is incomplete. */
size_t whole_characters(const char *text, size_t length);
