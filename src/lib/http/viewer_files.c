#include "lib/http/viewer_files.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/http/asset.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    FILE_MAX = 4 << 20
};

/* noVNC draws JPEG rectangles and the cursor from data: URLs. */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
                             "connect-src 'self'; base-uri 'none'; form-action 'none'";

static const char *novnc_folder(void)
{
    return getenv_nonempty("HUTCH_NOVNC") ?: "/usr/share/novnc";
}

int viewer_files_check(struct error *err)
{
    AUTO_FREE char *library = xasprintf("%s/core/rfb.js", novnc_folder());
    if (access(library, R_OK) == 0)
        return 0;
    fail(err, ERR_UNAVAILABLE, "the viewer needs noVNC, and %s is missing", library);
    return error_hint(err, "sudo apt-get install --no-install-recommends novnc");
}

static char *locate(const char *name)
{
    if (after_prefix(name, "novnc/core/") || after_prefix(name, "novnc/vendor/"))
        return xasprintf("%s/%s", novnc_folder(), after_prefix(name, "novnc/"));
    AUTO_FREE char *relative = xasprintf("share/hutch/viewer/%s", name);
    return install_path(relative);
}

int viewer_files_read(const char *name, struct http_head *head, struct buf *body, struct error *err)
{
    if (viewer_files_check(err) < 0)
        return -1;
    name = *name ? name : "index.html";
    const char *type = asset_type(name);
    AUTO_FREE char *path = type ? locate(name) : NULL;
    if (!path || file_read(AT_FDCWD, path, FILE_MAX, body, err) < 0)
        return fail(err, ERR_NOT_FOUND, "the viewer has no such file");
    http_set(head, "Content-Type", type);
    http_set(head, "Content-Security-Policy", policy);
    return 0;
}
