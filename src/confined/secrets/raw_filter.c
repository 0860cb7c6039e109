#include "confined/secrets/raw_filter.h"

#include "lib/base/text.h"

#include <sys/param.h>

enum {
    EARLY_MAX = 7 /* other data hardly ever begins like a secret for longer */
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
    if (!opens_well(filter, data, length))
        return false;
    AUTO_BUF struct buf masked = {0};
    filter->masker.keeps_length = true;
    masker_feed(&filter->masker, data, length, last, &masked);
    size_t decided = masked.length;
    size_t undecided = filter->masker.held.length - filter->masker.covered;
    if (undecided <= EARLY_MAX)
        buf_append(&masked, buf_text(&filter->masker.held) + filter->masker.covered, undecided);
    size_t passed = MAX(filter->passed_early, masked.length);
    if (masked.length > filter->passed_early)
        buf_append(out, masked.data + filter->passed_early, masked.length - filter->passed_early);
    filter->passed_early = passed - decided;
    return true;
}

void raw_filter_finish(struct raw_filter *filter)
{
    masker_finish(&filter->masker);
}
