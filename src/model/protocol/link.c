#include "model/protocol/link.h"

#include "lib/base/text.h"

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

bool link_path_is_plain(const char *path)
{
    return *path == '/' && !path[strspn(path, LABEL_CHARACTERS "/?=_")];
}

size_t link_label_length(const char *host)
{
    size_t length = strspn(host, LABEL_CHARACTERS);
    return host[length] == '.' ? length : 0;
}

/* What follows `name`, or one label and `name`, at the start of `host`. */
static const char *after_host(const char *host, const char *name)
{
    size_t label = link_label_length(host);
    return after_prefix(host, name) ?: label ? after_prefix(host + label + 1, name) : NULL;
}

int link_check_page(const char *url, const char *public_url, struct error *err)
{
    const char *local = after_prefix(url, "http://"), *public = after_prefix(url, "https://"), *path = NULL;
    const char *port = local ? after_prefix(local, "127.0.0.1:") ?: after_host(local, "localhost:") : NULL;
    if (port)
        path = port + strspn(port, "0123456789");
    else if (public && public_url)
        path = after_host(public, after_prefix(public_url, "https://") ?: public_url);
    if (path && link_path_is_plain(path))
        return 0;
    fail(err, ERR_INTERNAL, "the sandbox's keeper gave a link that is not one of Hutch's: %.200s", url);
    return error_hint(err, "do not open it; stop the sandbox, and start it again");
}
