#include "host/placement/host_program.h"

#include "lib/base/text.h"

#include <limits.h>
#include <unistd.h>

enum {
    LINKS_MAX = 40 /* as in the kernel */
};

static bool sandbox_can_write(const struct site *site, const char *folder)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    FOR_EACH_ITEM(mount, site->settings->mounts)
        if (real && mount->writable && path_is_within(real, mount->source))
            return true;
    return false;
}

/* The way includes the folders that each link's target passes through, which realpath() does not show. */
bool host_program_is_redirectable(const struct site *site, const char *program)
{
    AUTO_FREE char *way = xstrdup(program);
    for (size_t end = 0, links = 0; way[end];) {
        AUTO_FREE char *folder = xstrndup(way, end + 1);
        if (sandbox_can_write(site, folder) || links > LINKS_MAX)
            return true;
        end += 1 + strcspn(way + end + 1, "/");
        AUTO_FREE char *step = xstrndup(way, end);
        char target[PATH_MAX] = "";
        if (readlink(step, target, sizeof(target) - 1) < 0)
            continue;
        char *followed = xasprintf("%s%s%s", *target == '/' ? "" : folder, target, way + end);
        free(way);
        way = followed;
        end = 0;
        links++;
    }
    return sandbox_can_write(site, way);
}

char *search_path_for(const struct site *site, const char *search_path, const char *program)
{
    bool has_mounts = site->settings->mounts.count > 0;
    AUTO_FREE char *all = xstrdup(search_path ?: "");
    AUTO_BUF struct buf kept = {0};
    for (char *rest = all, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, program);
        if (*folder == '/' && !(has_mounts && host_program_is_redirectable(site, path)))
            buf_printf(&kept, "%s%s", kept.length ? ":" : "", folder);
    }
    return xstrdup(kept.length ? kept.data : "/usr/bin:/bin");
}
