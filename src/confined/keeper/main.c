/* The keeper, which hutch-monitor starts. It is confined before any but the monitor has had a word. */
#include "confined/keeper/core/confinement.h"
#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/operations.h"
#include "confined/link/monitor.h"

#include <fcntl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static struct keeper keeper;
    if (argc != 3 || monitor_connect(keeper_take_config, &keeper, IGNORE_ERROR) < 0) {
        fputs("hutch-keeper is started by hutch, not by hand\n", stderr);
        return 2;
    }
    const struct keeper_startup *startup = monitor_startup();
    AUTO_FREE char *folder = xasprintf("%s/sandboxes/%s", startup->state_root, startup->name);
    keeper.guest.site = (struct site){startup->name, startup->state_root, open(folder, O_PATH | O_CLOEXEC)};
    site_configure(&keeper.guest.site, startup->config, NULL);
    keeper_confine(folder);
    keeper_run(&keeper);
}
