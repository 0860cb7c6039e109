#include "host/placement/placement.h"

#include "host/placement/local.h"
#include "host/placement/remote.h"

const struct placement *site_placement(const struct site *site, struct error *err)
{
    if (!placement_kind_find(site_on(site), err))
        return NULL;
    return site_provides(site, PROVIDES_DIRECT_LINK) ? &local_placement : &remote_placement;
}
