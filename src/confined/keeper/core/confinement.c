#include "confined/keeper/core/confinement.h"

#include "lib/base/file.h"
#include "lib/confine/confine.h"
#include "model/protocol/monitor.h"

void keeper_confine(const char *folder)
{
    AUTO_FREE char *assets = install_path("share/hutch"), *programs = install_path("libexec/hutch");
    AUTO_FREE char *kits = xasprintf("%s/kits", folder);
    const char *novnc = getenv("HUTCH_NOVNC") ?: "";
    AUTO_FREE char *core = xasprintf("%s/core", novnc), *vendor = xasprintf("%s/vendor", novnc);
    lock_sign(ROLE_KEEPER);
    /* Debian's noVNC has links to other packages' folders. */
    const char *const readable[] = {assets, programs, kits, "/usr/share", *novnc ? core : NULL, vendor, NULL};
    confine(FILTER_KEEPER, readable);
}
