#include "keeper/excerpt.h"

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

void excerpt_add(struct excerpt *excerpt, const char *data, size_t length)
{
    excerpt->total += length;
    size_t for_head = MIN(length, excerpt->head_max - excerpt->head.length);
    size_t for_tail = MIN(length - for_head, excerpt->tail_max);
    if (for_head > 0)
        buf_append(&excerpt->head, data, for_head);
    if (excerpt->tail.length + for_tail > excerpt->tail_max)
        buf_consume(&excerpt->tail, excerpt->tail.length + for_tail - excerpt->tail_max);
    if (for_tail > 0)
        buf_append(&excerpt->tail, data + length - for_tail, for_tail);
}

bool excerpt_is_cut(const struct excerpt *excerpt)
{
    return excerpt->total > excerpt->head.length + excerpt->tail.length;
}

json_t *excerpt_text(const struct excerpt *excerpt)
{
    const char *head = buf_text(&excerpt->head), *tail = buf_text(&excerpt->tail);
    size_t head_length = excerpt->head.length, tail_length = excerpt->tail.length;
    bool is_cut = excerpt_is_cut(excerpt);
    if (is_cut) {
        head_length = whole_characters(head, head_length);
        for (int i = 0; i < CONTINUATIONS_MAX && is_continuation(*tail); i++, tail++)
            tail_length--;
    }
    AUTO_BUF struct buf text = {0};
    buf_append(&text, head, head_length);
    if (is_cut)
        buf_printf(&text, "\n[... %" PRIu64 " of %" PRIu64 " bytes left out ...]\n",
                   excerpt->total - head_length - tail_length, excerpt->total);
    buf_append(&text, tail, tail_length);
    return json_textn(buf_text(&text), text.length);
}

void excerpt_clear(struct excerpt *excerpt)
{
    buf_clear(&excerpt->head);
    buf_clear(&excerpt->tail);
}
