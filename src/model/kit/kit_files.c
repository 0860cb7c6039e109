/* A kit's files, as tree streams for the guest. A link is followed only while it stays within the kit. */
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/filetree/wire.h"
#include "model/kit/kit_internal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    DEPTH_MAX = 32,
    ENTRIES_MAX = 20000,
};

static const struct target {
    const char *name, *inside;
    enum kit_stage stage;
} targets[] = {
    {"home", KIT_HOME "/", STAGE_HOME},
    {"workspace", KIT_WORKSPACE "/", STAGE_WORKSPACE},
};

static void put_bytes(struct kit *kit, const char *bytes, size_t length)
{
    sha256_update(&kit->digest, length, (const uint8_t *)bytes);
    buf_append(kit->data, bytes, length);
}

/* The time stays out of the digest, so that a kit is the same kit later. */
static void put_record(struct kit *kit, enum record_kind kind, const char *name, unsigned mode, size_t size)
{
    struct tree_record record = {(uint8_t)kind, (uint8_t)strlen(name), (uint16_t)mode, .size = size};
    sha256_update(&kit->digest, sizeof(record), (const uint8_t *)&record);
    record.mtime_seconds = time(NULL);
    record = tree_record_swap(record);
    buf_append(kit->data, &record, sizeof(record));
    put_bytes(kit, name, strlen(name));
}

static void put_file(struct kit *kit, const char *name, unsigned mode, const char *content, size_t length)
{
    put_record(kit, RECORD_FILE, name, mode, length);
    if (length > 0) {
        put_record(kit, RECORD_DATA, "", 0, length);
        put_bytes(kit, content, length);
    }
    put_record(kit, RECORD_LEAVE, "", 0, 0);
}

json_t *kit_add_file(struct kit *kit, enum kit_stage stage, const char *label, const char *path,
                     unsigned mode, const char *content)
{
    size_t offset = kit->data->length;
    const char *name = strrchr(path, '/') + 1;
    put_file(kit, "", mode, content, strlen(content));
    put_record(kit, RECORD_END, "", 0, 0);
    json_t *request =
        json_pack("{ss ss% ss}", "op", "tree_put", "path", path, (size_t)(name - path), "name", name);
    return kit_add_step(kit, stage, label, request, offset);
}

int kit_open(const struct kit *kit, const char *path, struct error *err)
{
    struct open_how how = {.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, .resolve = RESOLVE_BENEATH};
    /* The kernel gives up on ".." if anything on the machine is renamed or mounted meanwhile. */
    int tries = 100, fd;
    do
        fd = (int)syscall(SYS_openat2, kit->dir_fd, path, &how, sizeof(how));
    while (fd < 0 && errno == EAGAIN && --tries > 0);
    if (fd >= 0)
        return fd;
    if (errno != EXDEV)
        return fail_errno(err, "cannot read %s/%s", kit->path, path);
    fail(err, ERR_DENIED, "%s/%s is a link that leads out of the kit", kit->path, path);
    return error_hint(err, "links must be relative and stay within the kit: put a copy of the file there");
}

static int list_folder(const struct kit *kit, int fd, const char *path, char ***names, struct error *err)
{
    return list_names(fd, ".", names) < 0 ? fail_errno(err, "cannot list %s/%s", kit->path, path) : 0;
}

static int pack_file(struct kit *kit, int fd, const char *path, const char *name, unsigned mode,
                     struct error *err)
{
    AUTO_BUF struct buf original = {0};
    AUTO_BUF struct buf content = {0};
    size_t room = kit->data->length < KIT_DATA_MAX ? KIT_DATA_MAX - kit->data->length : 0;
    if (read_all(fd, "the file", room, &original, err) < 0 ||
        kit_substitute(kit, buf_text(&original), original.length, room, &content, err) < 0) {
        if (err->code == ERR_TOO_LARGE)
            error_hint(err, "all kits' files may take %d MiB: fetch large ones in an install step",
                       KIT_DATA_MAX >> 20);
        return error_prefix(err, "%s/%s", kit->path, path);
    }
    put_file(kit, name, mode & 0111 ? 0755 : 0644, content.data, content.length);
    return 0;
}

static int pack(struct kit *kit, const char *path, int depth, size_t *entries, struct error *err)
{
    if (depth > DEPTH_MAX || ++*entries > ENTRIES_MAX) {
        fail(err, ERR_TOO_LARGE, "%s/files has over %d levels or %d entries", kit->path, DEPTH_MAX,
             ENTRIES_MAX);
        return error_hint(err, "look for a link to one of its own parents");
    }
    const char *name = depth ? strrchr(path, '/') + 1 : "";
    AUTO_FD int fd = kit_open(kit, path, err);
    struct stat info;
    if (fd < 0)
        return -1;
    if (fstat(fd, &info) < 0)
        return fail_errno(err, "cannot read %s/%s", kit->path, path);
    if (S_ISREG(info.st_mode) && depth)
        return pack_file(kit, fd, path, name, info.st_mode, err);
    if (!S_ISDIR(info.st_mode))
        return fail(err, ERR_INVALID_ARGUMENT, "%s/%s is not a %sfolder", kit->path, path,
                    depth ? "file or a " : "");

    AUTO_STRV char **names = NULL;
    if (list_folder(kit, fd, path, &names, err) < 0)
        return -1;
    put_record(kit, RECORD_FOLDER, name, 0755, 0);
    for (char **child = names; *child; child++) {
        AUTO_FREE char *child_path = xasprintf("%s/%s", path, *child);
        if (pack(kit, child_path, depth + 1, entries, err) < 0)
            return -1;
    }
    put_record(kit, RECORD_LEAVE, "", 0, 0);
    return 0;
}

static int read_target(struct kit *kit, const char *name, struct error *err)
{
    AUTO_FREE char *path = xasprintf("files/%s", name);
    FOR_EACH(target, targets) {
        if (strcasecmp(target->name, name) != 0)
            continue;
        size_t offset = kit->data->length, entries = 0;
        if (pack(kit, path, 0, &entries, err) < 0)
            return -1;
        put_record(kit, RECORD_END, "", 0, 0);
        kit_add_step(kit, target->stage, path, json_pack("{ss ss}", "op", "tree_put", "path", target->inside),
                     offset);
        return 0;
    }
    fail(err, ERR_INVALID_ARGUMENT, "Hutch cannot honour %s/%s", kit->path, path);
    return error_hint(err, "only files/home and files/workspace are copied");
}

int kit_read_files(struct kit *kit, struct error *err)
{
    AUTO_FD int fd = kit_open(kit, "files", err);
    AUTO_STRV char **names = NULL;
    if (fd < 0)
        return err->errnum == ENOENT ? 0 : -1;
    if (list_folder(kit, fd, "files", &names, err) < 0)
        return -1;
    /* File managers and version control leave hidden files about. */
    for (char **name = names; *name; name++)
        if (**name != '.' && read_target(kit, *name, err) < 0)
            return -1;
    return 0;
}
