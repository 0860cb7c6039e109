#include "confined/secrets/masker.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

static void append_replacement(struct masker *masker, const struct mask_match *match, size_t replaced,
                               struct buf *out)
{
    masker->matches++;
    if (!out)
        return;
    size_t own = strlen(match->replacement), step = match->gap + 1;
    size_t size = masker->keeps_length ? replaced : own * step - MIN(own, 1) * match->gap;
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
        append_replacement(masker, &match, match.length - masker->covered, out);
        masker->covered = match.length - 1;
    }
}

static void pass_up_to(struct masker *masker, size_t end, struct buf *out)
{
    if (out && end > masker->covered)
        buf_append(out, masker->held.data + masker->covered, end - masker->covered);
    masker->covered = MAX(masker->covered, end);
}

static void scan_whole(struct masker *masker, struct buf *out)
{
    size_t count;
    AUTO_FREE struct mask_match *matches =
        mask_set_find_whole(masker->set, masker->held.data, masker->held.length, &count);
    for (const struct mask_match *match = matches; match < matches + count; match++) {
        size_t end = match->start + match->length;
        if (end <= masker->covered)
            continue;
        pass_up_to(masker, match->start, out);
        append_replacement(masker, match, end - masker->covered, out);
        masker->covered = end;
    }
}

void masker_release(struct masker *masker, size_t kept, struct buf *out)
{
    size_t length = masker->held.length;
    pass_up_to(masker, length - MIN(length, kept), out);
    size_t dropped = MIN(masker->covered, length - MIN(length, mask_set_reach(masker->set)));
    buf_consume(&masker->held, dropped);
    masker->covered -= dropped;
}

size_t masker_last_word(const struct masker *masker)
{
    size_t start = masker->held.length;
    while (start > masker->covered && isgraph((uint8_t)masker->held.data[start - 1]))
        start--;
    return masker->held.length - start;
}

void masker_feed(struct masker *masker, const char *data, size_t length, bool last, struct buf *out)
{
    struct buf *held = &masker->held;
    if (masker->is_unverified) {
        buf_append(held, data, length);
        if (length > 0)
            scan_whole(masker, out);
        masker_release(masker, last ? 0 : mask_set_reach(masker->set), out);
        if (last)
            masker_finish(masker);
    } else if (held->length > 0) {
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
    masker->covered = 0;
}

char *mask_text(const struct mask_set *set, bool is_unverified, const char *text)
{
    struct masker masker = {set, is_unverified};
    struct buf out = {0};
    masker_feed(&masker, text, strlen(text), true, &out);
    return buf_take(&out);
}
