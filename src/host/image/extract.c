/*
 * The archive is hostile, and we may be the machine's root. So the kernel resolves each entry's folder as if
 * the layer were "/", and the last name is only ever created, never followed.
 */
#include "host/image/extract.h"

#include "host/image/disk_space.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#define RESERVED ".wh..wh." /* AUFS's own files, which old images carry */

enum {
    IMPLIED_MAX = 1000 * 1000,
    IMPLIED_BYTES_MAX = 64 << 20,
    RESOLVE_TRIES = 1000,
    FOLDER_MODE = 0755
};

struct extraction {
    struct tar_reader *reader;
    const struct ids *ids;
    int root_fd;
    json_t *implied; /* a set of paths */
    size_t implied_bytes;
    /* The folder of the latest entry stays open, and gets its time back when we leave it. */
    char *folder;
    int folder_fd;
    struct timespec folder_time;
};

static int open_folder(int root_fd, const char *path, uint64_t resolve)
{
    struct open_how how = {.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | resolve};
    /* A link with ".." in it fails so if anything on the machine is renamed meanwhile. */
    for (int tries = 1;; tries++) {
        int fd = (int)syscall(SYS_openat2, root_fd, *path ? path : ".", &how, sizeof(how));
        if (fd >= 0 || errno != EAGAIN || tries == RESOLVE_TRIES)
            return fd;
    }
}

/* Returns the folder of a clean path, to be freed, and points `name` at the rest. */
static char *split(const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    return xstrndup(path, slash ? (size_t)(slash - path) : 0);
}

static int make_opaque(int dir_fd, const char *name)
{
    AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? -1 : fsetxattr(fd, OPAQUE_ATTRIBUTE, "y", 1, 0);
}

static int give_to_root(const struct extraction *job, int dir_fd, const char *name)
{
    unsigned root = ids_to_disk(job->ids, 0);
    return fchownat(dir_fd, name, root, root, AT_SYMLINK_NOFOLLOW);
}

/* Keeps a folder that is there. Anything else in the way hid the layers below, so its successor does too. */
static int make_folder(int dir_fd, const char *name)
{
    struct stat info;
    if (mkdirat(dir_fd, name, FOLDER_MODE) == 0)
        return 0;
    if (errno != EEXIST || fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (S_ISDIR(info.st_mode))
        return 0;
    if (unlinkat(dir_fd, name, 0) < 0 || mkdirat(dir_fd, name, FOLDER_MODE) < 0)
        return -1;
    return make_opaque(dir_fd, name);
}

static int imply_folder(struct extraction *job, int dir_fd, const char *path, const char *name,
                        struct error *err)
{
    struct stat info;
    bool exists = fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && !S_ISCHR(info.st_mode)) /* the only devices here are whiteouts */
        return fail(err, ERR_INVALID_ARGUMENT, "%.300s is not a folder of this layer, nor a link to one",
                    path);
    job->implied_bytes += strlen(path) + 1;
    if (job->implied_bytes > IMPLIED_BYTES_MAX || json_object_size(job->implied) >= IMPLIED_MAX)
        return fail(err, ERR_TOO_LARGE, "too many folders have no entry of their own");
    if (make_folder(dir_fd, name) < 0 || give_to_root(job, dir_fd, name) < 0 ||
        fchmodat(dir_fd, name, FOLDER_MODE, 0) < 0)
        return fail_errno(err, "cannot create the folder %.300s", path);
    if (!exists)
        json_object_set_new_nocheck(job->implied, path, json_true());
    return 0;
}

/* Opens a folder, creating what is missing on the way to it. */
static int reach_folder(struct extraction *job, const char *path, struct error *err)
{
    AUTO_FD int fd = open_folder(job->root_fd, path, 0);
    if (fd >= 0)
        return take_fd(&fd);
    AUTO_FREE char *partial = xstrdup(path);
    for (char *name = partial, *end;; name = end + 1) {
        end = strchrnul(name, '/');
        bool last = !*end;
        *end = '\0';
        int inner = open_folder(job->root_fd, partial, 0);
        if (inner < 0 && (errno == ENOENT || errno == ENOTDIR)) {
            if (imply_folder(job, fd < 0 ? job->root_fd : fd, partial, name, err) < 0)
                return -1;
            inner = open_folder(job->root_fd, partial, 0);
        }
        if (inner < 0)
            return fail_errno(err, "cannot open the folder %.300s", partial);
        if (last)
            return inner;
        close_fd(&fd);
        fd = inner;
        *end = '/';
    }
}

static void leave_folder(struct extraction *job)
{
    if (job->folder_fd >= 0)
        futimens(job->folder_fd, (struct timespec[]){job->folder_time, job->folder_time});
    close_fd(&job->folder_fd);
    free(TAKE(job->folder));
}

static int enter_folder(struct extraction *job, const char *path, struct error *err)
{
    if (job->folder && streq(job->folder, path))
        return 0;
    leave_folder(job);
    struct stat info;
    job->folder_fd = reach_folder(job, path, err);
    if (job->folder_fd < 0)
        return -1;
    job->folder = xstrdup(path);
    if (fstat(job->folder_fd, &info) < 0)
        return fail_errno(err, "cannot examine its folder");
    job->folder_time = info.st_mtim;
    return 0;
}

/* A whiteout hides only what lies in the layers below, wherever it stands in the tar. */
static int add_whiteout(const struct extraction *job, const char *name, struct error *err)
{
    if (!*name || is_dot_or_dot_dot(name))
        return fail(err, ERR_INVALID_ARGUMENT, "it is a whiteout that names no file");
    int result = mknodat(job->folder_fd, name, S_IFCHR, 0);
    if (result == 0)
        result = give_to_root(job, job->folder_fd, name);
    else if (errno == EEXIST && (make_opaque(job->folder_fd, name) == 0 || errno == ENOTDIR))
        result = 0;
    return result < 0 ? fail_errno(err, "cannot record the deletion") : 0;
}

static int add_hard_link(const struct extraction *job, const char *name, const char *target,
                         struct error *err)
{
    AUTO_BUF struct buf clean = {0};
    if (tar_clean_path(target, &clean, err) < 0)
        return error_prefix(err, "its hard link to %.300s", target);
    const char *old_name;
    AUTO_FREE char *folder = split(buf_text(&clean), &old_name);
    if (streq(folder, job->folder) && streq(old_name, name))
        return 0; /* GNU tar, for a file that it was given twice */
    AUTO_FD int fd = open_folder(job->root_fd, folder, 0);
    if (remove_tree(job->folder_fd, name, err) < 0)
        return -1;
    if (fd < 0 || linkat(fd, old_name, job->folder_fd, name, 0) < 0) {
        if (fd < 0 || errno == ENOENT)
            return fail(err, ERR_INVALID_ARGUMENT, "it is a hard link to %.300s, which is not in this layer",
                        target);
        return fail_errno(err, "cannot link it to %.300s", target);
    }
    return 0;
}

static int write_content(struct tar_reader *reader, int fd, int64_t size, struct error *err)
{
    const void *data;
    size_t length;
    int64_t offset, end = 0;
    int more;
    while ((more = tar_data(reader, &data, &length, &offset, err)) > 0) {
        if ((offset != end && lseek(fd, offset, SEEK_SET) < 0) || write_all(fd, data, length) < 0)
            return fail_errno(err, "cannot write it");
        end = length > 0 ? offset + (int64_t)length : -1;
    }
    if (more == 0 && end != size && ftruncate(fd, size) < 0)
        return fail_errno(err, "cannot write it");
    return more;
}

/* Returns a descriptor for a regular file, and else 0. */
static int create(int dir_fd, const char *name, struct archive_entry *entry)
{
    switch (archive_entry_filetype(entry)) {
    case AE_IFDIR:
        return make_folder(dir_fd, name);
    case AE_IFLNK:
        return symlinkat(archive_entry_symlink(entry) ?: "", dir_fd, name);
    case AE_IFIFO:
        return mkfifoat(dir_fd, name, 0600);
    default:
        return openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
}

static int set_attributes(const struct extraction *job, const char *name, struct archive_entry *entry)
{
    mode_t type = archive_entry_filetype(entry), mode = archive_entry_perm(entry) & ALLPERMS;
    /* With one id a setuid program would run as agent, also for root. */
    if (job->ids->kind == IDS_SINGLE && type != AE_IFDIR)
        mode &= ~(mode_t)(S_ISUID | S_ISGID);
    struct timespec time = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    /* The owner comes first, as changing it clears the setuid bit. */
    if (fchownat(job->folder_fd, name, ids_to_disk(job->ids, archive_entry_uid(entry)),
                 ids_to_disk(job->ids, archive_entry_gid(entry)), AT_SYMLINK_NOFOLLOW) < 0 ||
        (type != AE_IFLNK && fchmodat(job->folder_fd, name, mode, 0) < 0))
        return -1;
    return utimensat(job->folder_fd, name, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW);
}

static int add_node(const struct extraction *job, const char *name, struct archive_entry *entry,
                    struct error *err)
{
    int made = create(job->folder_fd, name, entry);
    if (made < 0 && errno == EEXIST) {
        if (remove_tree(job->folder_fd, name, err) < 0)
            return -1;
        made = create(job->folder_fd, name, entry);
    }
    if (made < 0)
        return fail_errno(err, "cannot create it");
    AUTO_FD int fd = archive_entry_filetype(entry) == AE_IFREG ? made : -1;
    if (fd >= 0 && write_content(job->reader, fd, archive_entry_size(entry), err) < 0)
        return -1;
    return set_attributes(job, name, entry) < 0 ? fail_errno(err, "cannot set its owner, mode and time") : 0;
}

static int add_entry(struct extraction *job, const char *path, struct archive_entry *entry, struct error *err)
{
    const char *name, *link = archive_entry_hardlink(entry);
    AUTO_FREE char *folder = split(path, &name);
    if (!*name || (after_prefix(path, RESERVED) && !streq(path, OPAQUE_MARK)))
        return 0;
    if (enter_folder(job, folder, err) < 0)
        return -1;
    if (streq(name, OPAQUE_MARK))
        return make_opaque(job->folder_fd, ".") < 0 ? fail_errno(err, "cannot set " OPAQUE_ATTRIBUTE) : 0;
    if (after_prefix(name, WHITEOUT))
        return add_whiteout(job, name + strlen(WHITEOUT), err);
    json_object_del(job->implied, path);
    if (link)
        return add_hard_link(job, name, link, err);
    mode_t type = archive_entry_filetype(entry);
    bool wanted = type == AE_IFREG || type == AE_IFDIR || type == AE_IFLNK || type == AE_IFIFO;
    return wanted ? add_node(job, name, entry, err) : 0;
}

static int add_entries(struct extraction *job, struct error *err)
{
    AUTO_BUF struct buf path = {0};
    struct archive_entry *entry;
    int more;
    struct room room = {job->root_fd};
    while ((more = tar_next(job->reader, &entry, err)) > 0) {
        const char *given = archive_entry_pathname(entry) ?: "";
        if (tar_clean_path(given, &path, err) < 0 || room_take(&room, tar_disk_size(entry), err) < 0 ||
            add_entry(job, buf_text(&path), entry, err) < 0)
            return error_prefix(err, "the entry %.300s", given);
    }
    return more;
}

int extract_layer(struct tar_reader *reader, int root_fd, const struct ids *ids, struct buf *implied,
                  struct error *err)
{
    AUTO_JSON json_t *paths = json_object();
    struct extraction job = {reader, ids, root_fd, paths, .folder_fd = -1};
    if (give_to_root(&job, root_fd, ".") < 0 || fchmod(root_fd, FOLDER_MODE) < 0)
        return fail_errno(err, "cannot set the owner of a layer");
    int result = add_entries(&job, err);
    leave_folder(&job);
    for (void *at = json_object_iter(paths); at; at = json_object_iter_next(paths, at))
        buf_append(implied, json_object_iter_key(at), strlen(json_object_iter_key(at)) + 1);
    return result;
}

/* The topmost layer that has anything at the path decides. */
static bool find_below(const char *path, const int *lower_fds, size_t count, struct stat *info)
{
    while (count-- > 0) {
        AUTO_FD int fd = open_folder(lower_fds[count], path, RESOLVE_NO_SYMLINKS);
        if (fd >= 0 || errno != ENOENT)
            return fd >= 0 && fstat(fd, info) == 0;
    }
    return false;
}

int extract_inherit(int root_fd, const struct buf *implied, const int *lower_fds, size_t count,
                    struct error *err)
{
    for (size_t at = 0; at < implied->length; at += strlen(implied->data + at) + 1) {
        const char *path = implied->data + at;
        struct stat info;
        AUTO_FD int fd = open_folder(root_fd, path, RESOLVE_NO_SYMLINKS);
        if (fd >= 0 && find_below(path, lower_fds, count, &info) &&
            (fchown(fd, info.st_uid, info.st_gid) < 0 || fchmod(fd, info.st_mode & ALLPERMS) < 0))
            return fail_errno(err, "cannot set the owner and mode of %.300s", path);
    }
    return 0;
}
