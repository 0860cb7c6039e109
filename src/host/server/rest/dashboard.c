/* The dashboard's own files, which need no key: its page asks for one, and calls REST with it. */
#include "host/server/router.h"

#include "host/server/core/reply.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/http/asset.h"
#include "lib/http/url.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    FILE_MAX = 4 << 20
};

/*
 * xterm.js writes style elements and attributes. Thumbnails are data: URLs, and recordings are blobs. With no
 * trusted type allowed, the browser refuses to parse any string as markup.
 */
static const char policy[] = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
                             "img-src 'self' data:; media-src blob:; connect-src 'self'; frame-src 'self'; "
                             "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'; trusted-types 'none'";

/* All that is served from outside our own folder, and where npm puts it. */
static const struct {
    const char *name, *path;
} xterm_files[] = {
    {"xterm/xterm.mjs", "@xterm/xterm/lib/xterm.mjs"},
    {"xterm/xterm.css", "@xterm/xterm/css/xterm.css"},
    {"xterm/fit.mjs", "@xterm/addon-fit/lib/addon-fit.mjs"},
};

static bool has_xterm(const char *modules)
{
    FOR_EACH(file, xterm_files) {
        AUTO_FREE char *path = xasprintf("%s/%s", modules, file->path);
        if (access(path, R_OK) < 0)
            return false;
    }
    return true;
}

/* To be freed; or NULL. The user's folder is first, so that the page's advice also mends a broken install. */
static char *locate_xterm(const char *path)
{
    const char *chosen = getenv("HUTCH_XTERM");
    if (chosen && *chosen)
        return xasprintf("%s/%s", chosen, path);
    AUTO_FREE char *own = xasprintf("%s/.local/lib/node_modules", getenv("HOME") ?: "");
    AUTO_FREE char *installed = install_path("lib/node_modules");
    const char *folders[] = {own, installed, "/usr/local/lib/node_modules"};
    FOR_EACH(folder, folders)
        if (has_xterm(*folder))
            return xasprintf("%s/%s", *folder, path);
    return NULL;
}

static char *locate(const char *name)
{
    FOR_EACH(file, xterm_files)
        if (streq(name, file->name))
            return locate_xterm(file->path);
    AUTO_FREE char *relative =
        xasprintf("share/hutch/%s/%s", streq(name, "icon.svg") ? "viewer" : "dashboard", name);
    return install_path(relative);
}

static void send_file(struct exchange *exchange, const char *name)
{
    struct error err;
    const char *type = asset_type(name);
    AUTO_FREE char *path = type ? locate(name) : NULL;
    AUTO_BUF struct buf body = {0};
    if (!path || file_read(AT_FDCWD, path, FILE_MAX, &body, &err) < 0) {
        fail(&err, ERR_NOT_FOUND, "the dashboard has no such file");
        reply_error(exchange, &err);
        return;
    }
    AUTO_HEAD struct http_head head = reply_head(200, type);
    http_set(&head, "Content-Security-Policy", policy);
    http_add(&head, "Cross-Origin-Opener-Policy", "same-origin");
    http_add(&head, "Referrer-Policy", "no-referrer");
    exchange_respond(exchange, &head, body.data, body.length);
}

bool dashboard_serve(struct exchange *exchange)
{
    const struct http_head *request = exchange_request(exchange);
    if (!streq(request->method, "GET"))
        return false;
    AUTO_JSON json_t *matched =
        url_match("/", request->target) ?: url_match("/dashboard/{name+}", request->target);
    if (matched)
        send_file(exchange, json_get_string(matched, "name", "index.html"));
    return matched;
}
