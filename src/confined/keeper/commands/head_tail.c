#include "confined/keeper/commands/head_tail.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    CONTINUATIONS_MAX = 3
};

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

size_t whole_characters(const char *text, size_t length)
{
    for (size_t have = 1; have <= MIN(length, (size_t)CONTINUATIONS_MAX); have++) {
        if (is_continuation(text[length - have]))
            continue;
        unsigned char lead = (unsigned char)text[length - have];
        size_t needed = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 1;
        return have < needed ? length - have : length;
    }
    return length;
}

void head_tail_add(struct head_tail *ends, const char *data, size_t length)
{
    ends->total += length;
    size_t for_head = MIN(length, ends->head_max - ends->head.length);
    size_t for_tail = MIN(length - for_head, ends->tail_max);
    buf_append(&ends->head, data, for_head);
    if (ends->tail.length + for_tail > ends->tail_max)
        buf_consume(&ends->tail, ends->tail.length + for_tail - ends->tail_max);
    if (for_tail > 0)
        buf_append(&ends->tail, data + length - for_tail, for_tail);
}

bool head_tail_have_gap(const struct head_tail *ends)
{
    return ends->total > ends->head.length + ends->tail.length;
}

struct head_tail head_tail_shorten(const struct head_tail *ends, size_t size)
{
    struct head_tail shorter = {size, size};
    head_tail_add(&shorter, buf_text(&ends->head), ends->head.length);
    head_tail_add(&shorter, buf_text(&ends->tail), ends->tail.length);
    shorter.total = ends->total;
    return shorter;
}

json_t *head_tail_text(const struct head_tail *ends)
{
    const char *head = buf_text(&ends->head), *tail = buf_text(&ends->tail);
    size_t head_length = ends->head.length, tail_length = ends->tail.length;
    bool is_cut = head_tail_have_gap(ends);
    if (is_cut) {
        head_length = whole_characters(head, head_length);
        for (int i = 0; i < CONTINUATIONS_MAX && is_continuation(*tail); i++, tail++)
            tail_length--;
    }
    AUTO_BUF struct buf text = {0};
    buf_append(&text, head, head_length);
    if (is_cut)
        buf_printf(&text, "\n[... %" PRIu64 " of %" PRIu64 " bytes left out ...]\n",
                   ends->total - head_length - tail_length, ends->total);
    buf_append(&text, tail, tail_length);
    return json_textn(buf_text(&text), text.length);
}

void head_tail_clear(struct head_tail *ends)
{
    buf_clear(&ends->head);
    buf_clear(&ends->tail);
}
