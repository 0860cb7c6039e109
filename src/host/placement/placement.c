#include "host/placement/placement.h"

#include "host/placement/local.h"
#include "host/placement/remote.h"

const struct placement *placement_find(const char *text, struct error *err)
{
    static struct placement found[8];
    const struct placement_kind *kind = placement_kind_find(text, err);
    if (!kind)
        return NULL;
    struct placement *placement = found;
    while (placement->name && placement->name != kind->name)
        placement++;
    *placement = kind->provides & PROVIDES_DIRECT_LINK ? local_placement : remote_placement;
    placement->name = kind->name;
    placement->provides = kind->provides;

    return placement;
}

const struct placement *site_placement(const struct site *site, struct error *err)
{
    return placement_find(site_on(site), err);
}
