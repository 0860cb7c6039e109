#include "confined/tools/browser/page_script.h"

#include "lib/base/file.h"

enum {
    SCRIPT_MAX = 1 << 20
};

json_t *page_script(const char *name, struct error *err)
{
    AUTO_FREE char *relative = xasprintf("share/hutch/page/%s.js", name);
    AUTO_BUF struct buf text = {0};
    return install_read(relative, SCRIPT_MAX, &text, err) < 0 ? NULL : json_text(buf_text(&text));
}
