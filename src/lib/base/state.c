#include "lib/base/state.h"

#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *store_root(struct error *err)
{
    static char *root;
    if (root)
        return root;
    const char *chosen = variable("HUTCH_HOME"), *data = variable("XDG_DATA_HOME"), *home = variable("HOME");
    AUTO_FREE char *here = chosen && *chosen != '/' ? getcwd(NULL, 0) : NULL;
    if (chosen)
        root = here ? xasprintf("%s/%s", here, chosen) : xstrdup(chosen);
    else if (data && *data == '/')
        root = xasprintf("%s/hutch", data);
    else if (home && *home == '/')
        root = xasprintf("%s/.local/share/hutch", home);
    if (!root) {
        fail(err, ERR_UNAVAILABLE, "there is no folder for Hutch's state, as HOME is not set");
        error_hint(err, "set HUTCH_HOME");
    }
    return root;
}
