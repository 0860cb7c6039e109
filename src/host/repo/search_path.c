#include "host/repo/search_path.h"

#include "host/placement/host_program.h"
#include "lib/base/text.h"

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
