/* The table of placements. */
#include "host/placement/placement.h"

#include "host/placement/local.h"
#include "host/placement/transport.h"
#include "lib/base/text.h"

// clang-format off
static const struct placement *const placements[] = {
    &local_placement,
    &docker_placement,
    &podman_placement,
    &ssh_placement,
    &kubernetes_placement,
    &exec_placement,
};
// clang-format on

const struct placement *placement_find(const char *text, struct error *err)
{
    AUTO_BUF struct buf known = {0};
    FOR_EACH(placement, placements) {
        const char *scheme = (*placement)->scheme;
        if (scheme ? strncasecmp(text, scheme, strlen(scheme)) == 0 : streq(text, (*placement)->name))
            return *placement;
        buf_printf(&known, "%s%s", known.length ? ", " : "", (*placement)->usage ?: (*placement)->name);
    }
    fail(err, ERR_INVALID_ARGUMENT, "there is no placement \"%s\"", text);
    error_hint(err, "--on takes: %s", buf_text(&known));
    return NULL;
}

const struct placement *site_placement(const struct site *site, struct error *err)
{
    return placement_find(json_get_string(site->config, "placement", "local"), err);
}
