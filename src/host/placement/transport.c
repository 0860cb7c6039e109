#include "host/placement/transport.h"

#include "lib/base/text.h"

static const struct {
    const char *placement;
    const struct transport *transport;
} transports[] = {
    {"docker", &container_transport},      {"podman", &container_transport}, {"ssh", &ssh_transport},
    {"kubernetes", &kubernetes_transport}, {"exec", &exec_transport},
};

const struct transport *transport_find(const struct placement_kind *kind)
{
    FOR_EACH(row, transports)
        if (streq(row->placement, kind->name))
            return row->transport;
    return NULL;
}
