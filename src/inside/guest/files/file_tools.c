/* The guest's half of the file tools: reading, replacing and listing. */
#include "inside/guest/files/entry.h"
#include "inside/guest/files/file_requests.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/draft.h"
#include "lib/filetree/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 64 << 10,
    ENTRIES_MAX = 1000,
    LINKS_MAX = 40,
};

static const char *type_name(mode_t mode)
{
    static const struct {
        mode_t format;
        const char *name;
    } types[] = {
        {S_IFREG, "file"}, {S_IFDIR, "folder"}, {S_IFLNK, "link"}, {S_IFIFO, "pipe"}, {S_IFSOCK, "socket"}};
    FOR_EACH(type, types)
        if (type->format == (mode & S_IFMT))
            return type->name;
    return "device";
}

static int check_regular(const char *path, const struct stat *info, struct error *err)
{
    if (S_ISREG(info->st_mode))
        return 0;
    fail(err, ERR_INVALID_ARGUMENT, "path: %s is a %s, not a file", path, type_name(info->st_mode));
    return error_hint(err, S_ISDIR(info->st_mode) ? "file_list shows what it holds" : "use shell_exec");
}

/* Returns how many bytes there were, up to `limit`, or -1 with errno set. */
static int64_t copy_bytes(int from, int to, int64_t limit)
{
    AUTO_FREE char *buffer = xmalloc(BUFFER_SIZE);
    int64_t copied = 0;
    while (copied < limit) {
        ssize_t got = TEMP_FAILURE_RETRY(read(from, buffer, (size_t)MIN(limit - copied, BUFFER_SIZE)));
        if (got == 0)
            break;
        if (got < 0 || write_all(to, buffer, (size_t)got) < 0)
            return -1;
        copied += got;
    }
    return copied;
}

static int send_part(const struct guest_file *request, int64_t offset, int64_t limit, json_t **result,
                     struct error *err)
{
    AUTO_FREE char *path = tree_sandbox_path(request->path ?: "");
    struct stat info;
    /* Merely opening a pipe would disturb a program that waits to write to it. */
    if (stat(path, &info) < 0)
        return fail_errno(err, "cannot read %s", path);
    if (check_regular(path, &info, err) < 0)
        return -1;

    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &info) < 0 || (offset > 0 && lseek(fd, offset, SEEK_SET) < 0))
        return fail_errno(err, "cannot read %s", path);
    int64_t sent = copy_bytes(fd, WORKER_STREAM, limit);
    if (sent < 0)
        return fail_errno(err, "cannot read %s", path);

    /* Files in /proc and /sys misstate their size, which then shows only at their end. */
    char next;
    bool more = sent == limit && read(fd, &next, 1) > 0;
    int64_t size = !more && (sent > 0 || offset == 0) ? offset + sent : info.st_size;
    *result = RECORD_JSON(guest_file_part, .path = path, .size = more && size <= offset + sent ? -1 : size,
                          .more = more);
    return 0;
}

int file_read_work(const struct guest_file *request, json_t **result, struct error *err)
{
    return send_part(request, request->offset, request->limit, result, err);
}

int file_get_work(const struct guest_file *request, json_t **result, struct error *err)
{
    return send_part(request, 0, INT64_MAX, result, err);
}

/* The file that opening `path` would write to, which need not exist: a link is kept, not replaced. */
static char *follow_links(const char *path)
{
    char *current = xstrdup(path), target[PATH_MAX];
    ssize_t length;
    for (int i = 0; i < LINKS_MAX && (length = readlink(current, target, sizeof(target))) > 0; i++) {
        int kept = *target == '/' ? 0 : (int)(strrchr(current, '/') + 1 - current);
        char *next = xasprintf("%.*s%.*s", kept, current, (int)length, target);
        free(current);
        current = next;
    }
    return current;
}

static int choose_mode(const char *path, mode_t *mode, struct error *err)
{
    struct stat info;
    *mode = 0644;
    if (stat(path, &info) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "cannot write %s", path);
    if (check_regular(path, &info, err) < 0)
        return -1;
    *mode = info.st_mode & ACCESSPERMS;
    /* A rename asks only for the folder's permission. */
    return access(path, W_OK) < 0 ? fail_errno(err, "cannot write %s", path) : 0;
}

/* With no `size` the content ends with the stream. */
int file_write_work(const struct guest_file *request, json_t **result, struct error *err)
{
    AUTO_FREE char *path = tree_sandbox_path(request->path ?: "");
    AUTO_FREE char *target = follow_links(path);
    AUTO_FREE char *name = tree_source_name(target);
    const char *last = strrchr(target, '/') + 1;
    if (!name || !*last)
        return fail(err, ERR_INVALID_ARGUMENT, "path: %s names a folder, not a file", path);
    AUTO_FREE char *folder = xstrndup(target, (size_t)(last - target));
    mode_t mode;
    if (choose_mode(path, &mode, err) < 0 || make_folders(AT_FDCWD, folder, 0777, err) < 0)
        return -1;

    AUTO_FD int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    __attribute__((cleanup(draft_discard))) struct draft draft = {.fd = -1};
    if (dir_fd < 0 || draft_open(&draft, dir_fd) < 0)
        return fail_errno(err, "cannot write %s", path);
    if (entry_set_metadata(draft.fd, request->metadata, err) < 0)
        return -1;
    int64_t received = copy_bytes(WORKER_STREAM, draft.fd, request->size < 0 ? INT64_MAX : request->size);
    if (received >= 0 && (request->size < 0 ? worker_is_abandoned() : received < request->size))
        return fail(err, ERR_UNAVAILABLE, "the content of %s was cut short", path);
    if (received < 0 || fchmod(draft.fd, mode) < 0 || draft_publish(&draft, name) < 0) {
        if (errno != EBUSY)
            return fail_errno(err, "cannot write %s", path);
        fail(err, ERR_DENIED, "%s is mounted by itself, so it cannot be replaced", path);
        return error_hint(err, "write into it with shell_exec: `cat >FILE`, with the content as stdin");
    }
    *result = json_pack("{s:o, s:I}", "path", json_bytes(path), "size", (json_int_t)received);
    return 0;
}

/* The names that sort first, in the same memory whatever the size of the folder. */
struct first_names {
    char *names[2 * ENTRIES_MAX];
    size_t count;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void keep_first(struct first_names *first)
{
    qsort(first->names, first->count, sizeof(char *), compare_names);
    while (first->count > ENTRIES_MAX)
        free(first->names[--first->count]);
}

static json_t *describe_entry(int dir_fd, const char *name)
{
    struct stat info;
    if (fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return json_pack("{s:o, s:s}", "name", json_bytes(name), "type", "unknown");
    char target[NAME_MAX + 1] = "";
    bool has_target =
        S_ISLNK(info.st_mode) && (size_t)readlinkat(dir_fd, name, target, sizeof(target)) < sizeof(target);
    return json_pack("{s:o, s:s, s:o*, s:o*}", "name", json_bytes(name), "type", type_name(info.st_mode),
                     "size", S_ISREG(info.st_mode) ? json_integer(info.st_size) : NULL, "target",
                     has_target ? json_bytes(target) : NULL);
}

int file_list_work(const struct guest_file *request, json_t **result, struct error *err)
{
    AUTO_FREE char *path = tree_sandbox_path(request->path ?: "");
    DIR *folder = opendir(path);
    if (!folder)
        return fail_errno(err, "cannot list %s", path);
    struct first_names first = {0};
    json_int_t total = 0, listable = 0;
    for (struct dirent *entry; errno = 0, (entry = readdir(folder));) {
        if (is_dot_or_dot_dot(entry->d_name))
            continue;
        total++;
        if (request->after && strcmp(entry->d_name, request->after) <= 0)
            continue;
        if (first.count == COUNT(first.names))
            keep_first(&first);
        first.names[first.count++] = xstrdup(entry->d_name);
        listable++;
    }
    int status = errno ? fail_errno(err, "cannot list %s", path) : 0;
    keep_first(&first);
    AUTO_JSON json_t *entries = json_array();
    for (size_t i = 0; i < first.count; i++) {
        json_array_append_new(entries, describe_entry(dirfd(folder), first.names[i]));
        free(first.names[i]);
    }
    closedir(folder);
    if (status == 0)
        *result = json_pack("{s:o, s:I, s:b, s:O}", "path", json_bytes(path), "total", total, "truncated",
                            listable > ENTRIES_MAX, "entries", entries);
    return status;
}
