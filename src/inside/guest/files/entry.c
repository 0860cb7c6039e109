#include "inside/guest/files/entry.h"

#include "inside/isolation/accounts.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/timespec.h"
#include "model/protocol/guest_files.h"

#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Where E2B keeps them, so that programs inside find them there. */
#define METADATA_PREFIX "user.e2b."

enum {
    METADATA_MAX = 4096
};

static char *user_name(unsigned id)
{
    const struct passwd *user = accounts_find(id);
    return user ? xstrdup(user->pw_name) : NULL;
}

static char *group_name(unsigned id)
{
    FILE *file = fopen("/etc/group", "re");
    const struct group *group = NULL;
    while (file && (group = fgetgrent(file)) && group->gr_gid != id)
        continue;
    if (file)
        fclose(file);
    return group ? xstrdup(group->gr_name) : NULL;
}

/* Neighbours mostly have the same owner. */
static struct last_name {
    char *(*find)(unsigned id);
    char *name;
    unsigned id;
} users = {user_name}, groups = {group_name};

static const char *account_name(struct last_name *last, unsigned id)
{
    if (!last->name || last->id != id) {
        free(last->name);
        last->name = last->find(id) ?: xasprintf("%u", id);
        last->id = id;
    }
    return last->name;
}

static json_t *read_metadata(const char *path)
{
    char names[2 * METADATA_MAX], value[METADATA_MAX];
    ssize_t size = listxattr(path, names, sizeof(names));
    AUTO_JSON json_t *metadata = json_object();
    size_t room = sizeof(value);
    for (ssize_t at = 0; at < size && room > 0; at += (ssize_t)strlen(names + at) + 1) {
        const char *key = after_prefix(names + at, METADATA_PREFIX);
        ssize_t length = key ? getxattr(path, names + at, value, room) : -1;
        if (length < 0)
            continue;
        json_object_set_new(metadata, key, json_textn(value, (size_t)length));
        room -= (size_t)length;
    }
    return json_object_size(metadata) > 0 ? TAKE(metadata) : NULL;
}

int entry_set_metadata(int fd, json_t *metadata, struct error *err)
{
    size_t total = 0;
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value) {
        AUTO_FREE char *name = xasprintf(METADATA_PREFIX "%s", key);
        total += strlen(name) + json_string_length(value);
        if (total > METADATA_MAX || strlen(name) > XATTR_NAME_MAX)
            return fail(err, ERR_INVALID_ARGUMENT, "metadata: a key may have %zu bytes, and all of it %d",
                        XATTR_NAME_MAX - strlen(METADATA_PREFIX), METADATA_MAX);
        if (fsetxattr(fd, name, json_string_value(value), json_string_length(value), 0) < 0)
            return fail_errno(err, "cannot store the metadata \"%s\" on this filesystem", key);
    }
    return 0;
}

static const char *link_target(const char *path, char target[static PATH_MAX])
{
    if (realpath(path, target))
        return target;
    ssize_t length = readlink(path, target, PATH_MAX - 1);
    target[length < 0 ? 0 : length] = '\0';
    return target;
}

json_t *entry_describe(const char *path)
{
    struct stat own, info;
    if (lstat(path, &own) < 0)
        return NULL;
    if (!S_ISLNK(own.st_mode) || stat(path, &info) < 0)
        info = own;
    char target[PATH_MAX];
    AUTO_JSON json_t *metadata = read_metadata(path);
    return RECORD_JSON(guest_entry, .path = path, .mode = info.st_mode, .size = info.st_size,
                       .owner = account_name(&users, own.st_uid), .group = account_name(&groups, own.st_gid),
                       .modified = timespec_ms(info.st_mtim),
                       .target = S_ISLNK(own.st_mode) ? link_target(path, target) : NULL,
                       .metadata = metadata);
}

char *entry_path(const char *folder, const char *name)
{
    return xasprintf("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
}

// NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds it
static int walk(const char *folder, bool is_top, int64_t depth, entry_visit_fn *visit, void *context,
                struct error *err)
{
    AUTO_STRV char **names = NULL;
    int status = 0;
    if (list_names(AT_FDCWD, folder, &names) < 0 && is_top)
        return fail_errno(err, "cannot list %s", folder);
    for (char **name = names; *name && status == 0; name++) {
        AUTO_FREE char *path = entry_path(folder, *name);
        struct stat info;
        if (lstat(path, &info) < 0)
            continue;
        status = visit(context, path, S_ISDIR(info.st_mode), err);
        if (status == 0 && S_ISDIR(info.st_mode) && depth > 1)
            status = walk(path, false, depth - 1, visit, context, err);
    }
    return status;
}

int entry_walk(const char *folder, int64_t depth, entry_visit_fn *visit, void *context, struct error *err)
{
    return walk(folder, true, depth, visit, context, err);
}
