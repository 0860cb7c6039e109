#include "confined/secrets/masker.h"

#include <string.h>
#include <sys/param.h>

static void append_replacement(const struct masker *masker, const struct mask_match *match, struct buf *out)
{
    size_t own = strlen(match->replacement), step = match->gap + 1;
    size_t size =
        masker->keeps_length ? match->length - masker->covered : own * step - MIN(own, 1) * match->gap;
    char *room = buf_reserve(out, size);
    for (size_t at = 0; at < size; at++)
        room[at] = (char)(at % step ? '\0' : at / step < own ? match->replacement[at / step] : 'x');
    buf_commit(out, size);
}

/* Returns how many bytes are decided. Values may overlap, so the search goes on within each match. */
static size_t scan(struct masker *masker, const char *data, size_t length, bool last, struct buf *out)
{
    for (size_t at = 0;; at++) {
        struct mask_match match = mask_set_find(masker->set, data + at, length - at, masker->covered, last);
        size_t skipped = MIN(masker->covered, match.start);
        if (out)
            buf_append(out, data + at + skipped, match.start - skipped);
        masker->covered -= skipped;
        at += match.start;
        if (!match.replacement)
            return at;
        masker->matches++;
        if (out)
            append_replacement(masker, &match, out);
        masker->covered = match.length - 1;
    }
}

void masker_feed(struct masker *masker, const char *data, size_t length, bool last, struct buf *out)
{
    struct buf *held = &masker->held;
    if (held->length > 0) {
        buf_append(held, data, length);
        buf_consume(held, scan(masker, held->data, held->length, last, out));
    } else if (length > 0) {
        size_t decided = scan(masker, data, length, last, out);
        buf_append(held, data + decided, length - decided);
    }
}

void masker_finish(struct masker *masker)
{
    buf_clear(&masker->held);
}

char *mask_text(const struct mask_set *set, const char *text)
{
    struct masker masker = {set};
    struct buf out = {0};
    masker_feed(&masker, text, strlen(text), true, &out);
    return buf_take(&out);
}
