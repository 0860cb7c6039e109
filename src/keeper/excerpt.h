/* The start and the end of a stream of any length, in bounded memory. */
#pragma once

#include "base/buf.h"
#include "base/json.h"

/* Set the two limits, and zero the rest. */
struct excerpt {
    size_t head_max, tail_max;
    struct buf head, tail;
    uint64_t total;
};

void excerpt_add(struct excerpt *excerpt, const char *data, size_t length);
bool excerpt_is_cut(const struct excerpt *excerpt);
/* A JSON string of whole characters, with a line in place of what is left out. */
json_t *excerpt_text(const struct excerpt *excerpt);
void excerpt_clear(struct excerpt *excerpt);

/* `length`, less the bytes of a last UTF-8 character that is incomplete. */
size_t whole_characters(const char *text, size_t length);
