#include "host/sandbox/chromium_places.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

enum {
    WRAPPER_MAX = 64 * 1024
};

static char *playwright_folder(void)
{
    const char *chosen = getenv("PLAYWRIGHT_BROWSERS_PATH"), *cache = getenv("XDG_CACHE_HOME");
    if (chosen && *chosen == '/')
        return xstrdup(chosen);
    if (cache && *cache == '/')
        return xasprintf("%s/ms-playwright", cache);
    return xasprintf("%s/.cache/ms-playwright", getenv("HOME") ?: "");
}

char *chromium_on_host(const struct chromium_place *place)
{
    AUTO_FREE char *folder = playwright_folder();
    AUTO_FREE char *pattern = place->where == IN_PLAYWRIGHT ? xasprintf("%s/%s", folder, place->pattern)
                              : place->where == INSIDE ? xasprintf("/usr/{local/,}bin/%s", place->pattern)
                                                       : xstrdup(place->pattern);
    glob_t matches = {0};
    const char *newest = NULL;
    glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &matches);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        const char *path = matches.gl_pathv[i];
        if (access(path, X_OK) == 0 && (!newest || strverscmp(path, newest) > 0))
            newest = path;
    }
    char *found = newest ? xstrdup(newest) : NULL;
    globfree(&matches);
    return found;
}

/* Ubuntu's packages are links to snap, or scripts that call it. */
bool chromium_is_snap(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (after_prefix(path, "/snap/") ||
        (real && (after_prefix(real, "/snap/") || streq(real, "/usr/bin/snap"))))
        return true;
    AUTO_BUF struct buf script = {0};
    return file_read(AT_FDCWD, path, WRAPPER_MAX, &script, IGNORE_ERROR) == 0 &&
           strstr(buf_text(&script), "/snap/bin/");
}
