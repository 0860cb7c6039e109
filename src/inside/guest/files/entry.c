#include "inside/guest/files/entry.h"

#include "lib/base/text.h"

#include "lib/base/timespec.h"
#include <dirent.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Where E2B keeps them, so that programs inside find them there. */
#define METADATA_PREFIX "user.e2b."

enum {
    METADATA_MAX = 4096
};

/* A static program cannot use NSS, so these read the files. */
static const char *next_user(FILE *file, unsigned *id)
{
    const struct passwd *user = fgetpwent(file);
    *id = user ? user->pw_uid : 0;
    return user ? user->pw_name : NULL;
}

static const char *next_group(FILE *file, unsigned *id)
{
    const struct group *group = fgetgrent(file);
    *id = group ? group->gr_gid : 0;
    return group ? group->gr_name : NULL;
}

static struct accounts {
    const char *path;
    const char *(*next)(FILE *file, unsigned *id);
    json_t *last_name; /* neighbours mostly have the same owner */
    unsigned last_id;
} users = {"/etc/passwd", next_user}, groups = {"/etc/group", next_group};

static json_t *account_name(struct accounts *accounts, unsigned wanted)
{
    if (accounts->last_name && accounts->last_id == wanted)
        return accounts->last_name;
    FILE *file = fopen(accounts->path, "re");
    const char *name = NULL;
    for (unsigned id; file && (name = accounts->next(file, &id)) && id != wanted;)
        continue;
    json_decref(accounts->last_name);
    accounts->last_name = name ? json_text(name) : json_sprintf("%u", wanted);
    accounts->last_id = wanted;
    if (file)
        fclose(file);
    return accounts->last_name;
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

static json_t *link_target(const char *path)
{
    char target[PATH_MAX];
    if (realpath(path, target))
        return json_bytes(target);
    ssize_t length = readlink(path, target, sizeof(target) - 1);
    target[length < 0 ? 0 : length] = '\0';
    return json_bytes(target);
}

json_t *entry_describe(const char *path)
{
    struct stat own, info;
    if (lstat(path, &own) < 0)
        return NULL;
    if (!S_ISLNK(own.st_mode) || stat(path, &info) < 0)
        info = own;
    return json_pack("{s:o, s:i, s:I, s:O, s:O, s:I, s:o*, s:o*}", "path", json_bytes(path), "mode",
                     (int)info.st_mode, "size", (json_int_t)info.st_size, "owner",
                     account_name(&users, own.st_uid), "group", account_name(&groups, own.st_gid), "modified",
                     (json_int_t)timespec_ms(info.st_mtim), "target",
                     S_ISLNK(own.st_mode) ? link_target(path) : NULL, "metadata", read_metadata(path));
}

static int is_inside(const struct dirent *entry)
{
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..");
}

// NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds it
static int walk(const char *folder, bool is_top, int64_t depth, entry_visit_fn *visit, void *context,
                struct error *err)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_inside, alphasort), status = 0;
    if (count < 0 && is_top)
        return fail_errno(err, "cannot list %s", folder);
    const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s%s%s", folder, separator, entries[i]->d_name);
        free(entries[i]);
        struct stat info;
        if (status < 0 || lstat(path, &info) < 0)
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
