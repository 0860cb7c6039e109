/* --on exec:COMMAND. The shell reads COMMAND, which is the user's own, and our words only follow it as "$@".
 */
#include "host/placement/transport.h"
#include "lib/base/text.h"

static int check(const struct site *site, struct error *err)
{
    const char *command = site_address(site);
    if (command[strspn(command, " \t")])
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "--on exec: names no command");
    return error_hint(err, "give a prefix that runs what follows it, as in --on 'exec:docker exec -i NAME'");
}

static char **command(const struct site *site, const char *const *argv)
{
    AUTO_FREE char *script = xasprintf("%s \"$@\"", site_address(site));
    return strv_join(ARGV("/bin/sh", "-c", script, "hutch"), argv);
}

const struct transport exec_transport = {.check = check, .command = command};
