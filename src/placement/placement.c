/* The table of placements. */
#include "placement/placement.h"

#include "base/text.h"
#include "placement/local.h"

static const struct placement *const placements[] = {&local_placement};

const struct placement *placement_find(const char *name, struct error *err)
{
    AUTO_BUF struct buf known = {0};
    FOR_EACH(placement, placements) {
        if (streq((*placement)->name, name))
            return *placement;
        buf_printf(&known, "%s%s", known.length ? ", " : "", (*placement)->name);
    }
    fail(err, ERR_INVALID_ARGUMENT, "there is no placement \"%s\"", name);
    error_hint(err, "--on takes: %s", buf_text(&known));
    return NULL;
}
