/* --on ssh://[USER@]HOST[:PORT], through the system's ssh and the user's own configuration. */
#include "base/text.h"
#include "placement/transport.h"

static int check(const struct site *site, struct error *err)
{
    const char *address = remote_address(site);
    if (*address && *address != '-' && !address[strcspn(address, " \t\r\n/")])
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "\"%.200s\" is not [USER@]HOST[:PORT]", address);
    return error_hint(err, "write it like --on ssh://me@server.example.com");
}

/* ssh hands its words to the login shell as one line. */
static char **command(const struct site *site, const char *const *argv)
{
    AUTO_FREE char *destination = xasprintf("ssh://%s", remote_address(site));
    AUTO_BUF struct buf line = {0};
    for (; *argv; argv++)
        shell_append_word(&line, *argv);
    return remote_join(ARGV("ssh", "-T", "-a", "-x", "-oBatchMode=yes", "-oClearAllForwardings=yes", "--"),
                       ARGV(destination, buf_text(&line)));
}

static const struct transport transport = {.isolates = true, .check = check, .command = command};

const struct placement ssh_placement = {"ssh",
                                        "ssh://",
                                        "ssh://[USER@]HOST[:PORT]",
                                        PROVIDES_NESTING | PROVIDES_LIMITS | PROVIDES_POLICY,
                                        &transport,
                                        REMOTE_OPERATIONS};
