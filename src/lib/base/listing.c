#include "lib/base/file.h"

#include "lib/base/text.h"

#include <dirent.h>
#include <errno.h>

static int is_entry(const struct dirent *entry)
{
    return !is_dot_or_dot_dot(entry->d_name);
}

int list_names(int dir_fd, const char *path, char ***names)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandirat(dir_fd, path, &entries, is_entry, alphasort), cause = errno;
    *names = xcalloc(count < 0 ? 1 : (size_t)count + 1, sizeof(char *));
    for (int i = 0; i < count; i++) {
        (*names)[i] = xstrdup(entries[i]->d_name);
        free(entries[i]);
    }
    errno = cause;
    return count < 0 ? -1 : 0;
}
