/* Finding the caller's own cgroups in the filesystem. This does no I/O. */
#include "inside/isolation/cgroup.h"
#include "lib/base/text.h"

static bool is_listed(const char *list, const char *word)
{
    AUTO_FREE char *items = xasprintf(",%s,", list);
    AUTO_FREE char *item = xasprintf(",%s,", word);
    return strstr(items, item);
}

/* Each line is "ID:CONTROLLERS:PATH", with no controllers for v2. */
static char *own_path(const char *membership, const char *controller)
{
    AUTO_FREE char *copy = xstrdup(membership);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && is_listed(controllers, controller))
            return xstrdup(line);
    }
    return NULL;
}

/* The kernel writes blanks and backslashes as a backslash and three octal digits. */
static void unescape(char *text)
{
    char *out = text;
    for (; *text; text++) {
        if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
            *out++ = (char)((text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0'));
            text += 3;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
}

/* The line is "ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS". In a container, ROOT is not "/". */
static char *folder_in_mount(char *line, const char *controller, const char *path)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return NULL;
    *tail = '\0';
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    for (int i = 0; i < 3; i++)
        strsep(&line, " ");
    char *root = strsep(&line, " "), *point = strsep(&line, " ");
    if (!tail || !point ||
        !(*controller ? streq(type, "cgroup") && is_listed(tail, controller) : streq(type, "cgroup2")))
        return NULL;
    unescape(root);
    unescape(point);
    const char *below = after_prefix(path, streq(root, "/") ? "" : root);
    if (!below || (*below && *below != '/') || after_prefix(below, "/.."))
        return NULL;
    return xasprintf("%s%s", point, streq(below, "/") ? "" : below);
}

char *cgroup_own_folder(const char *membership, const char *mounts, const char *controller)
{
    AUTO_FREE char *path = own_path(membership, controller);
    AUTO_FREE char *copy = xstrdup(mounts);
    char *folder = NULL;
    for (char *rest = copy, *line; path && !folder && (line = strsep(&rest, "\n"));)
        folder = folder_in_mount(line, controller, path);
    return folder;
}
