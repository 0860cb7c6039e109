#include "confined/tools/browser/download_name.h"

#include "lib/base/text.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    STEM_MAX = 200,
    EXTENSION_MAX = 20,
    STRIDE_MAX = 1 << 20, /* a page could take the names at every power of two */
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

char *download_name(const char *suggested, int64_t copy)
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
        buf_printf(&name, " (%lld)", (long long)copy);
    append_clean(&name, extension, (size_t)(end - extension), SIZE_MAX);
    return buf_take(&name);
}

static bool is_taken(const char *folder, const char *suggested, int64_t copy)
{
    AUTO_FREE char *name = download_name(suggested, copy), *path = xasprintf("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

/* A page can give any number of downloads one name, so they are not tried one by one. */
int64_t download_free_copy(const char *folder, const char *suggested, int64_t least)
{
    int64_t taken = least - 1, vacant = least;
    for (int64_t stride = 1; is_taken(folder, suggested, vacant); stride = MIN(2 * stride, STRIDE_MAX)) {
        taken = vacant;
        vacant += stride;
    }
    while (vacant - taken > 1) {
        int64_t middle = taken + (vacant - taken) / 2;
        *(is_taken(folder, suggested, middle) ? &taken : &vacant) = middle;
    }
    return vacant;
}
