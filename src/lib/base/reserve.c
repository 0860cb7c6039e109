#include "lib/base/reserve.h"

#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GROWTH = 16 << 10
};

static char *reserve_of(const char *name)
{
    return xasprintf("%s.reserve", name);
}

static size_t size_of(int dir_fd, const char *name)
{
    struct stat info;
    return fstatat(dir_fd, name, &info, 0) == 0 ? (size_t)info.st_size : 0;
}

/* JSON may end in any amount of white space. */
static void pad(struct buf *text, size_t length)
{
    size_t missing = length > text->length ? length - text->length : 0;
    memset(buf_reserve(text, missing), ' ', missing);
    buf_commit(text, missing);
}

int reserve_room(int dir_fd, const char *name, struct error *err)
{
    AUTO_FREE char *reserve = reserve_of(name);
    size_t wanted = size_of(dir_fd, name) + GROWTH, held = size_of(dir_fd, reserve);
    if (held >= wanted)
        return 0;
    AUTO_BUF struct buf filler = {0};
    pad(&filler, wanted - held);
    AUTO_FD int fd = openat(dir_fd, reserve, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, filler.data, filler.length) < 0)
        return fail_errno(err, "cannot set aside room for %s", name);
    return 0;
}

/* Some filesystems cannot exchange names, and the file may be new. The reserve then serves only once. */
static int trade_names(int dir_fd, const char *reserve, const char *name)
{
    return renameat2(dir_fd, reserve, dir_fd, name, RENAME_EXCHANGE) == 0
               ? 0
               : renameat(dir_fd, reserve, dir_fd, name);
}

int reserve_write_json(int dir_fd, const char *name, const json_t *object, bool durable, struct error *err)
{
    if (json_write_file(dir_fd, name, object, durable, err) == 0)
        return 0;
    if (err->errnum != ENOSPC && err->errnum != EDQUOT)
        return -1;
    AUTO_FREE char *reserve = reserve_of(name);
    AUTO_FREE char *compact = json_dumps(object, JSON_COMPACT);
    AUTO_BUF struct buf text = {0};
    buf_append_text(&text, compact);
    pad(&text, size_of(dir_fd, reserve));
    AUTO_FD int fd = openat(dir_fd, reserve, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write_all(fd, text.data, text.length) < 0 || (durable && fdatasync(fd) < 0) ||
        trade_names(dir_fd, reserve, name) < 0)
        return -1; /* the full disk remains the cause */
    AUTO_FD int folder = durable ? openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (durable && fsync(folder) < 0 && errno != EINVAL)
        return fail_errno(err, "cannot flush %s", name);
    return 0;
}
