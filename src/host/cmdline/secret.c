#include "host/cmdline/secret.h"

#include "host/cmdline/terminal.h"
#include "host/sandbox/client.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"
#include "lib/base/strv.h"
#include "model/secret/definition.h"

#include <unistd.h>

enum {
    INPUT_MAX = SECRET_VALUE_MAX + 8, /* with a BOM and a line ending */
    NOTIFY_MS = 15000,
};

int secret_ask(const char *prompt, struct buf *input, struct error *err)
{
    int status = isatty(STDIN_FILENO) ? terminal_ask_hidden(prompt, INPUT_MAX, input, err)
                                      : read_all(STDIN_FILENO, "the value", INPUT_MAX, input, err);
    return status < 0 && err->code != ERR_TOO_LARGE ? -1 : 0;
}

/* A sandbox that is not running reads the store when it starts. */
static int notify(const char *name, const char *shared_id, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, name, IGNORE_ERROR) < 0 ||
        (shared_id && !strv_has(site.settings->secrets, shared_id)))
        return 0;
    AUTO_CLIENT struct mux *keeper = client_connect_site(&site, IGNORE_ERROR);
    if (!keeper || client_call(keeper, client_request("secrets_changed", NULL), NOTIFY_MS, NULL, err) == 0 ||
        !keeper_is_alive(&site))
        return 0;
    error_prefix(err, "the change is stored, but sandbox \"%s\" did not take it up", name);
    return *err->hint ? -1 : error_hint(err, "stop that sandbox and start it again");
}

int secret_announce(const char *sandbox, const char *id, struct error *err)
{
    if (sandbox)
        return notify(sandbox, NULL, err);
    AUTO_STRV char **names = NULL;
    if (store_list(&names, err) < 0)
        return -1;
    int status = 0;
    for (char **name = names; *name; name++) {
        struct error problem;
        if (notify(*name, id, &problem) < 0) {
            *err = problem;
            status = -1;
        }
    }
    return status;
}
