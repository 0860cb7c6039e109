/* Files and folders as wholes: describing, making, renaming and removing them. */
#include "inside/guest/files/entry.h"
#include "inside/guest/files/file_requests.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 128 << 10,
};

char *filesystem_path(const char *given)
{
    char *path = tree_sandbox_path(given ?: "");
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    return path;
}

static int describe(const char *path, json_t **result, struct error *err)
{
    if ((*result = entry_describe(path)))
        return 0;
    if (errno == ENOTDIR)
        errno = ENOENT;
    return fail_errno(err, "cannot find %s", path);
}

int file_stat_work(const struct guest_file *request, json_t **result, struct error *err)
{
    AUTO_FREE char *path = filesystem_path(request->path);
    return describe(path, result, err);
}

int folder_make_work(const struct guest_file *request, json_t **result, struct error *err)
{
    AUTO_FREE char *path = filesystem_path(request->path);
    struct stat info;
    if (stat(path, &info) == 0)
        return S_ISDIR(info.st_mode) ? fail(err, ERR_ALREADY_EXISTS, "the folder %s exists", path)
                                     : fail(err, ERR_INVALID_ARGUMENT, "%s exists, and is no folder", path);
    return make_folders(AT_FDCWD, path, 0777, err) < 0 ? -1 : describe(path, result, err);
}

static int remove_path(const char *path, struct error *err)
{
    AUTO_FREE char *name = tree_source_name(path);
    AUTO_FREE char *parent = path_parent(path);
    if (!name)
        return fail(err, ERR_INVALID_ARGUMENT, "cannot remove %s: give the folder by its name", path);
    AUTO_FD int dir_fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot remove %s", path);
    return remove_tree(dir_fd, name, err);
}

int file_remove_work(const struct guest_file *request, json_t **result, struct error *err)
{
    AUTO_FREE char *path = filesystem_path(request->path);
    return remove_path(path, err);
}

static int copy_tree(const char *from, const char *to, struct error *err)
{
    struct tree_tally read = {0}, written = {0};
    struct packer *packer;
    if (packer_create(from, &read, &packer, err) < 0)
        return -1;
    struct unpacker *unpacker = unpacker_create(to, strrchr(to, '/') + 1, &written);
    AUTO_FREE char *buffer = xmalloc(BUFFER_SIZE);
    ssize_t length;
    while ((length = packer_read(packer, buffer, BUFFER_SIZE, err)) > 0 &&
           unpacker_write(unpacker, buffer, (size_t)length, err) == 0)
        continue;
    unpacker_destroy(unpacker);
    packer_destroy(packer);
    if (length == 0 && read.skipped > 0)
        return fail(err, ERR_INVALID_ARGUMENT, "%s has sockets, pipes or devices, which cannot be copied",
                    from);
    return length == 0 ? 0 : -1;
}

static int copy_link(const char *from, const char *to, struct error *err)
{
    char target[PATH_MAX] = "";
    if (readlink(from, target, sizeof(target) - 1) < 0 || symlink(target, to) < 0)
        return fail_errno(err, "cannot copy %s", from);
    return 0;
}

/*
 * The home, /tmp and /workspace are separate mounts, and an overlay cannot rename an image's folders. The
 * copy is made beside its destination, so that a failure changes neither side.
 */
static int move_by_copying(const char *from, const char *to, bool is_link, struct error *err)
{
    AUTO_FREE char *source_parent = path_parent(from);
    AUTO_FREE char *parent = path_parent(to);
    AUTO_FREE char *scratch = xasprintf("%s/.hutch-move-XXXXXX", parent);
    if (faccessat(AT_FDCWD, source_parent, W_OK, AT_EACCESS) < 0 || !mkdtemp(scratch))
        return fail_errno(err, "cannot move %s to %s", from, to);
    AUTO_FREE char *copy = xasprintf("%s/copy", scratch);
    int status = (is_link ? copy_link : copy_tree)(from, copy, err);
    if (status < 0)
        error_prefix(err, "cannot move %s to %s", from, to);
    else if (rename(copy, to) < 0)
        status = fail_errno(err, "cannot move %s to %s", from, to);
    remove_path(scratch, IGNORE_ERROR);
    return status < 0 ? -1 : remove_path(from, err);
}

/* Removing the source would then take the copy with it. */
static bool lies_within(const char *folder, const char *source)
{
    char inner[PATH_MAX], outer[PATH_MAX];
    return realpath(folder, inner) && realpath(source, outer) && path_is_within(inner, outer);
}

int file_rename_work(const struct guest_file *request, json_t **result, struct error *err)
{
    AUTO_FREE char *from = filesystem_path(request->path);
    AUTO_FREE char *to = filesystem_path(request->to);
    AUTO_FREE char *parent = path_parent(to);
    struct stat info;
    if (lstat(from, &info) < 0)
        return fail_errno(err, "cannot move %s", from);
    if (make_folders(AT_FDCWD, parent, 0777, err) < 0)
        return -1;
    if (S_ISDIR(info.st_mode) && lies_within(parent, from))
        return fail(err, ERR_INVALID_ARGUMENT, "cannot move %s into itself", from);
    if (rename(from, to) < 0 && (errno == EXDEV ? move_by_copying(from, to, S_ISLNK(info.st_mode), err)
                                                : fail_errno(err, "cannot move %s to %s", from, to)) < 0)
        return -1;
    return describe(to, result, err);
}

int file_move_work(const struct guest_file *request, json_t **result, struct error *err)
{
    const char *from = request->from, *to = request->to;
    if (!from || !to || *from != '/' || *to != '/')
        return fail(err, ERR_INVALID_ARGUMENT, "\"from\" and \"to\" must be absolute paths");
    AUTO_FREE char *parent = path_parent(to);
    if (make_folders(AT_FDCWD, parent, 0755, err) < 0)
        return -1;
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) < 0)
        return fail_errno(err, "cannot move %s to %s", from, to);
    return 0;
}

static int send_entry(void *context, const char *path, bool is_folder, struct error *err)
{
    json_t *entry = entry_describe(path);
    return entry ? worker_send_line(entry, err) : 0;
}

int folder_walk_work(const struct guest_file *request, json_t **result, struct error *err)
{
    AUTO_FREE char *path = filesystem_path(request->path);
    return entry_walk(path, request->depth, send_entry, NULL, err);
}
