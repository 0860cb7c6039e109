/* The files that a keeper has written for it, as it can open none to write: its state, its log and artifacts.
 */
#include "host/monitor/handlers.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/network/log_entry.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    STORED_VERSION = 1,
    STORED_MAX = 8 << 20,
    STORED_DEPTH_MAX = 16, /* indenting makes the text of a deep value far longer than the request */
    DOWNLOADS_GIB = 16,
    FILE_LEAST = 1 << 20, /* each download counts as at least this much, which caps their number */
    RESERVE = 1 << 30,    /* is left free on the disk, */
    RESERVE_PARTS = 20,   /* or one of this many parts of a small one */
};

static const char *const storable[] = {STORED_RUNTIME, STORED_LEASE, STORED_DOWNLOADS, STORED_KITS_PROGRESS,
                                       STORED_CAS_MARK};

json_t *stored_files(const struct site *site)
{
    static json_t *files;
    if (files)
        return files;
    files = json_object();
    FOR_EACH(name, storable) {
        struct error err;
        json_t *content = NULL;
        if (json_read_file(site->dir_fd, *name, STORED_VERSION, &content, &err) == 0 ||
            err.code != ERR_NOT_FOUND)
            json_object_set_new(files, *name, content ?: json_object());
    }
    return files;
}

static bool is_shallow(json_t *value, int levels)
{
    const char *key;
    size_t index;
    json_t *member;
    json_object_foreach(value, key, member)
        if (levels == 0 || !is_shallow(member, levels - 1))
            return false;
    json_array_foreach(value, index, member)
        if (levels == 0 || !is_shallow(member, levels - 1))
            return false;
    return true;
}

int serve_store(struct request *request, struct error *err)
{
    const struct monitor_store *store = &request->store;
    int dir_fd = request->site->dir_fd;
    bool is_storable = false;
    FOR_EACH(name, storable)
        is_storable |= streq(*name, store->file);
    if (!is_storable || (store->content && !json_is_object(store->content)))
        return fail(err, ERR_DENIED, "a keeper cannot store that as \"%.100s\"", store->file);
    if (!store->content) {
        json_object_del(stored_files(request->site), store->file);
        unlinkat(dir_fd, store->file, 0);
        return 0;
    }
    size_t size = is_shallow(store->content, STORED_DEPTH_MAX)
                      ? json_dumpb(store->content, NULL, 0, JSON_INDENT(2))
                      : 0;
    if (size == 0 || size > STORED_MAX)
        return fail(err, ERR_TOO_LARGE, "%s would be too large or too deep", store->file);
    json_object_set(stored_files(request->site), store->file, store->content);
    if (json_write_file(dir_fd, store->file, store->content, store->durable, err) == 0)
        return 0;
    if (streq(store->file, STORED_LEASE)) /* so that an older end cannot come true */
        unlinkat(dir_fd, store->file, 0);
    return -1;
}

int journal_open(const struct site *site, struct error *err)
{
    int fd = openat(site->dir_fd, NET_LOG_FILE, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return fd < 0 ? fail_errno(err, "cannot open " NET_LOG_FILE) : fd;
}

int serve_journal(struct request *request, struct error *err)
{
    int dir_fd = request->site->dir_fd;
    if (request->journal.rotate && renameat(dir_fd, NET_LOG_FILE, dir_fd, NET_LOG_OLDER_FILE) < 0 &&
        errno != ENOENT)
        return fail_errno(err, "cannot rename " NET_LOG_FILE);
    return journal_open(request->site, err);
}

static int enter(int *dir_fd, const char *name)
{
    AUTO_FD int parent = take_fd(dir_fd);
    if (parent >= 0 && (mkdirat(parent, name, 0700) == 0 || errno == EEXIST))
        *dir_fd = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return *dir_fd;
}

/* Opens the artifact's folder, anew each time, as the user may delete or replace it while the sandbox runs.
 */
static int open_folder_of(const struct site *site, const char *name, struct error *err)
{
    const char *download = after_prefix(name, DOWNLOADS_FOLDER "/"), *file = download ?: name;
    /* Other programs act on hidden files that they find, such as .envrc. */
    if (!*file || strchr(file, '/') || (*file == '.' && !streq(name, ARRIVING_DOWNLOAD)))
        return fail(err, ERR_DENIED, "that is not the name of an artifact");
    AUTO_FREE char *own = store_artifacts_dir(site);
    AUTO_FREE char *root = xstrndup(own, (size_t)(basename(own) - own - 1));
    if (make_folders(AT_FDCWD, root, 0700, err) < 0)
        return -1;
    int dir_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (enter(&dir_fd, basename(own)) >= 0 && (!download || enter(&dir_fd, DOWNLOADS_FOLDER) >= 0))
        return dir_fd;
    fail_errno(err, "cannot write %s/%s", own, name);
    if (err->errnum != ENOTDIR)
        return -1;
    err->code = ERR_DENIED;
    return error_hint(err, "no link may lead out of %s", root);
}

static int fail_to_write(const struct site *site, const char *name, struct error *err)
{
    AUTO_FREE char *own = store_artifacts_dir(site);
    return fail_errno(err, "cannot write %s/%s", own, name);
}

int serve_artifact_create(struct request *request, struct error *err)
{
    const char *name = request->artifact.name;
    AUTO_FD int folder = open_folder_of(request->site, name, err);
    if (folder < 0)
        return -1;
    int fd = openat(folder, basename(name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd < 0 ? fail_to_write(request->site, name, err) : fd;
}

int serve_artifact_rename(struct request *request, struct error *err)
{
    const char *name = request->artifact.name, *to = request->artifact.to ?: "";
    AUTO_FD int source = open_folder_of(request->site, name, err);
    AUTO_FD int target = source < 0 ? -1 : open_folder_of(request->site, to, err);
    if (target >= 0 && renameat2(source, basename(name), target, basename(to), RENAME_NOREPLACE) < 0)
        return fail_to_write(request->site, to, err);
    return target < 0 ? -1 : 0;
}

int serve_artifact_remove(struct request *request, struct error *err)
{
    AUTO_FD int folder = open_folder_of(request->site, request->artifact.name, err);
    if (folder >= 0 && unlinkat(folder, basename(request->artifact.name), 0) < 0 && errno != ENOENT)
        return fail_to_write(request->site, request->artifact.name, err);
    return folder < 0 ? -1 : 0;
}

static int64_t unused_by_downloads(const char *folder)
{
    int64_t left = (int64_t)DOWNLOADS_GIB << 30;
    DIR *listing = opendir(folder);
    struct stat info;
    for (const struct dirent *entry; listing && left > 0 && (entry = readdir(listing));)
        if (*entry->d_name != '.' && fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            left -= MAX(info.st_size, FILE_LEAST);
    if (listing)
        closedir(listing);
    return left;
}

/* Until the folder exists, `dir_fd` stands for its disk. */
static int64_t spare_on_disk(const char *folder, int dir_fd)
{
    struct statvfs disk;
    if ((statvfs(folder, &disk) < 0 && fstatvfs(dir_fd, &disk) < 0) || disk.f_blocks == 0)
        return INT64_MAX;
    int64_t size = (int64_t)(disk.f_blocks * disk.f_frsize);
    return (int64_t)(disk.f_bavail * disk.f_frsize) - MIN(RESERVE, size / RESERVE_PARTS);
}

int serve_downloads_room(struct request *request, struct error *err)
{
    AUTO_FREE char *own = store_artifacts_dir(request->site),
                   *folder = xasprintf("%s/" DOWNLOADS_FOLDER, own);
    int64_t unused = unused_by_downloads(folder), spare = spare_on_disk(folder, request->site->dir_fd);
    AUTO_FREE char *beyond =
        unused <= spare
            ? xasprintf("the downloads in %s would pass %d GiB: move some elsewhere", folder, DOWNLOADS_GIB)
            : xasprintf("the disk of %s is too full for it", folder);
    request->result = RECORD_JSON(monitor_room, .bytes = MIN(unused, spare), .beyond = beyond);
    return 0;
}
