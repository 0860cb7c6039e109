#include "confined/tools/core/excerpt.h"

#include "lib/base/text.h"

static size_t character_start(const char *text, size_t at)
{
    for (int back = 0; back < 3 && at > 0 && (text[at] & 0xc0) == 0x80; back++)
        at--;
    return at;
}

json_t *excerpt(const char *text, size_t size, size_t offset, size_t limit)
{
    size_t start = offset < size ? character_start(text, offset) : size;
    if (size - start <= limit)
        return json_pack("{so sb}", "text", json_textn(text + start, size - start), "truncated", false);

    const char *newline = memrchr(text + start + limit / 2, '\n', limit - limit / 2);
    size_t end = newline ? (size_t)(newline + 1 - text) : character_start(text, start + limit);
    AUTO_BUF struct buf shown = {0};
    buf_append(&shown, text + start, end - start);
    buf_printf(&shown, "%s[cut at byte %zu of %zu: read again with offset %zu for more]\n",
               newline ? "" : "\n", end, size, end);
    return json_pack("{so sb sI sI}", "text", json_textn(shown.data, shown.length), "truncated", true,
                     "next_offset", (json_int_t)end, "size", (json_int_t)size);
}
