#include "lib/http/asset.h"

#include "lib/base/text.h"

static const struct {
    const char *extension, *type;
} types[] = {
    {".html", "text/html; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".mjs", "text/javascript; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

const char *asset_type(const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
    if (name[strspn(name, plain)] || *name == '.' || *name == '/' || strstr(name, "/."))
        return NULL;
    FOR_EACH(type, types)
        if (streq(strrchr(name, '.') ?: "", type->extension))
            return type->type;
    return NULL;
}
