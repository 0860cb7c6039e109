#include "lib/filetree/path.h"

#include "lib/base/text.h"
#include "lib/filetree/tree.h"

bool path_is_name(const char *name, size_t length)
{
    bool only_dots = length <= 2 && memcmp(name, "..", length) == 0;
    return !only_dots && !memchr(name, '/', length) && !memchr(name, '\0', length);
}

void path_append(struct buf *path, const char *name)
{
    if (path->length > 0 && path->data[path->length - 1] != '/')
        buf_append_text(path, "/");
    buf_append_text(path, name);
}

struct tree_places tree_places = {"/home/agent", "/workspace"};

char *tree_sandbox_path(const char *path)
{
    if (*path == '/')
        return xstrdup(path);
    if (streq(path, "~") || after_prefix(path, "~/"))
        return xasprintf("%s%s", tree_places.home, path + 1);
    return xasprintf("%s%s%s", tree_places.workspace, *path ? "/" : "", path);
}

char *tree_source_name(const char *source)
{
    const char *end = source + strlen(source);
    while (end > source && end[-1] == '/')
        end--;
    const char *name = end;
    while (name > source && name[-1] != '/')
        name--;
    size_t length = (size_t)(end - name);
    return path_is_name(name, length) ? xstrndup(name, length) : NULL;
}
