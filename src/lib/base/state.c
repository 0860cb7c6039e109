#include "lib/base/state.h"

#include "lib/base/text.h"

#include <unistd.h>

const char *store_root(struct error *err)
{
    static char *root;
    if (root)
        return root;
    const char *chosen = getenv_nonempty("HUTCH_HOME"), *data = getenv_nonempty("XDG_DATA_HOME"),
               *home = getenv_nonempty("HOME");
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
