#include "confined/secrets/raw_filter.h"

#include "lib/base/text.h"

#include <sys/param.h>

enum {
    EARLY_MAX = 7 /* encrypted data hardly ever ends in a longer word */
};

static const char *const refused_openings[] = {"HTTP/1.", "\x16\x03"};

static bool opens_well(struct raw_filter *filter, const char *data, size_t length)
{
    size_t taken = MIN(length, sizeof(filter->opening) - 1 - filter->opening_length);
    memcpy(filter->opening + filter->opening_length, data, taken);
    filter->opening_length += taken;
    FOR_EACH(opening, refused_openings)
        if (after_prefix(filter->opening, *opening))
            return false;
    return true;
}

bool raw_filter_feed(void *context, const char *data, size_t length, bool last, struct buf *out)
{
    struct raw_filter *filter = context;
    struct masker *masker = &filter->masker;
    if (data && !opens_well(filter, data, length))
        return false;
    masker->is_unverified = masker->keeps_length = true;
    masker_feed(masker, data, length, last, out);
    size_t word = data ? masker_last_word(masker) : 0;
    masker_release(masker, word > EARLY_MAX ? word : 0, out);
    return true;
}
