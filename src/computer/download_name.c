#include "computer/download_name.h"

#include "base/text.h"

enum {
    STEM_MAX = 200,
    EXTENSION_MAX = 20
};

static const struct {
    uint32_t first, last;
} unwanted[] = {
    {0, 0x1f},
    {'/', '/'},
    {'\\', '\\'},
    {0x7f, 0x9f},
    /* These reorder text, and so can disguise an extension. */
    {0x200e, 0x200f},
    {0x2028, 0x202e},
    {0x2066, 0x2069},
    /* These stand for stray bytes; see json_bytes(). */
    {0x10fe00, 0x10ffff},
};

static void append_clean(struct buf *out, const char *text, size_t length, size_t limit)
{
    for (size_t at = 0; at < length;) {
        uint32_t character = 0;
        size_t size = utf8_decode(text + at, length - at, &character);
        FOR_EACH(range, unwanted)
            if (size == 0 || (character >= range->first && character <= range->last))
                character = '_';
        at += size ?: 1;
        if (at <= limit)
            utf8_append(out, character);
    }
}

char *download_name(const char *suggested, int copy)
{
    /* A leading dot would hide the file, and a dash would make it an option. */
    const char *stem = suggested + strspn(suggested, ".- "), *end = stem + strlen(stem);
    const char *extension = strrchr(stem, '.');
    if (!extension || end - extension > EXTENSION_MAX)
        extension = end;
    if (extension - stem > 4 && after_prefix(extension - 4, ".tar."))
        extension -= 4;

    struct buf name = {0};
    append_clean(&name, stem, (size_t)(extension - stem), STEM_MAX);
    if (name.length == 0)
        buf_append_text(&name, "download");
    if (copy > 0)
        buf_printf(&name, " (%d)", copy);
    append_clean(&name, extension, (size_t)(end - extension), SIZE_MAX);
    return buf_take(&name);
}
