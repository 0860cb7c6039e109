/*
 * remove_tree(). A workload can nest folders deeper than any stack or descriptor table, so the walk
 * holds one folder open at a time. It climbs by "..", and checks that it arrives where it came from.
 */
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct level {
    struct level *parent;
    ino_t inode;
    struct buf folders; /* names still to be emptied, each ended by NUL; the first is the one we are in */
};

static void pop(struct level **top)
{
    struct level *level = *top;
    *top = level->parent;
    buf_clear(&level->folders);
    free(level);
}

static void pop_all(struct level **top)
{
    while (*top)
        pop(top);
}

/* Opens a folder, and gives its owner back the rights that emptying it takes. */
static int open_folder(int dir_fd, const char *name, struct stat *info)
{
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    AUTO_FD int place = (int)syscall(SYS_openat2, dir_fd, name, &how, sizeof(how));
    if (place < 0 || fstat(place, info) < 0)
        return -1;
    if ((info->st_mode & S_IRWXU) != S_IRWXU) {
        AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", place);
        chmod(path, S_IRWXU);
    }
    return openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Removes all that needs no descent, and notes the rest. */
static int sweep(int fd, struct buf *folders, struct error *err)
{
    _Alignas(struct dirent64) char entries[16384];
    for (ssize_t size; (size = getdents64(fd, entries, sizeof(entries))) != 0;) {
        if (size < 0)
            return fail_errno(err, "cannot list a folder");
        for (ssize_t at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *name = entries + at + offsetof(struct dirent64, d_name);
            if (is_dot_or_dot_dot(name) || unlinkat(fd, name, 0) == 0 || errno == ENOENT)
                continue;
            if (errno != EISDIR)
                return fail_errno(err, "cannot remove %s", name);
            if (unlinkat(fd, name, AT_REMOVEDIR) < 0)
                buf_append(folders, name, strlen(name) + 1);
        }
    }
    return 0;
}

static int descend(int dir_fd, const char *name, struct level **top, int *fd, struct error *err)
{
    struct stat info;
    int inner = open_folder(dir_fd, name, &info);
    if (inner < 0)
        return fail_errno(err, "cannot open the folder %s", name);
    close_fd(fd);
    *fd = inner;
    struct level *level = NEW(struct level);
    *level = (struct level){.parent = *top, .inode = info.st_ino};
    *top = level;
    return sweep(inner, &level->folders, err);
}

static int climb(struct level **top, int *fd, struct error *err)
{
    pop(top);
    struct stat info;
    int outer = openat(*fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    close_fd(fd);
    *fd = outer;
    if (outer < 0 || fstat(outer, &info) < 0)
        return fail_errno(err, "cannot leave a folder");
    if (info.st_ino != (*top)->inode)
        return fail(err, ERR_UNAVAILABLE, "a folder was moved while it was being removed");
    struct buf *folders = &(*top)->folders;
    if (unlinkat(outer, folders->data, AT_REMOVEDIR) < 0)
        return fail_errno(err, "cannot remove the folder %s", folders->data);
    buf_consume(folders, strlen(folders->data) + 1);
    return 0;
}

int remove_tree(int dir_fd, const char *name, struct error *err)
{
    if (unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return fail_errno(err, "cannot remove %s", name);

    /* The way to the tree may cross links and mounts. */
    AUTO_FREE char *for_parent = xstrdup(name), *for_last = xstrdup(name);
    AUTO_FD int parent = openat(dir_fd, dirname(for_parent), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return fail_errno(err, "cannot remove %s", name);

    __attribute__((cleanup(pop_all))) struct level *top = NULL;
    AUTO_FD int fd = -1;
    int result = descend(parent, basename(for_last), &top, &fd, err);
    while (result == 0 && top && (top->folders.length > 0 || top->parent))
        result =
            top->folders.length > 0 ? descend(fd, top->folders.data, &top, &fd, err) : climb(&top, &fd, err);
    if (result < 0)
        return error_prefix(err, "cannot clear %s", name);
    if (unlinkat(dir_fd, name, AT_REMOVEDIR) < 0 && errno != ENOENT)
        return fail_errno(err, "cannot remove the folder %s", name);
    return 0;
}
