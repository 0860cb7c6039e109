#include "lib/base/strv.h"

#include "lib/base/text.h"

size_t strv_length(const char *const *vector)
{
    size_t length = 0;
    FOR_EACH_STRING(item, vector)
        length++;
    return length;
}

bool strv_has(const char *const *vector, const char *text)
{
    FOR_EACH_STRING(item, vector)
        if (streq(*item, text))
            return true;
    return false;
}

char **strv_join(const char *const *first, const char *const *second)
{
    char **joined = xcalloc(strv_length(first) + strv_length(second) + 1, sizeof(*joined)), **next = joined;
    FOR_EACH_STRING(item, first)
        *next++ = xstrdup(*item);
    FOR_EACH_STRING(item, second)
        *next++ = xstrdup(*item);
    return joined;
}
