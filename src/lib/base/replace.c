/*
 * Changing a stored file in one step. Its next version is a draft beside it, NAME.NUMBER.tmp, which the
 * writer keeps locked. So a draft that nobody has locked is one whose writer was killed.
 */
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_SUFFIX ".tmp"

enum {
    DRAFT_TRIES = 8
};

/* The length of NAME in NAME.NUMBER.tmp, or 0 for any other name. */
static size_t stem_length(const char *name)
{
    const char *suffix = strrchr(name, '.'), *number = suffix;
    if (!suffix || !streq(suffix, DRAFT_SUFFIX))
        return 0;
    while (number > name && isdigit((unsigned char)number[-1]))
        number--;
    return number < suffix && number > name && number[-1] == '.' ? (size_t)(number - 1 - name) : 0;
}

static int is_draft(const struct dirent *entry)
{
    return stem_length(entry->d_name) > 0;
}

/* Those of the file `stem`, or with NULL of any. */
static void clear_drafts_of(int dir_fd, const char *folder, const char *stem)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandirat(dir_fd, folder, &entries, is_draft, NULL);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        if (stem && (stem_length(entry->d_name) != strlen(stem) || !after_prefix(entry->d_name, stem)))
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s", folder, entry->d_name);
        AUTO_FD int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            unlinkat(dir_fd, path, 0);
    }
}

void clear_dead_drafts(int dir_fd, const char *folder)
{
    clear_drafts_of(dir_fd, folder, NULL);
}

/* A power cut can undo a rename or a removal until this is done. Some filesystems cannot do it. */
static int flush_folder(int dir_fd, const char *folder)
{
    AUTO_FD int fd = openat(dir_fd, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && (fsync(fd) == 0 || errno == EINVAL) ? 0 : -1;
}

/* Returns a descriptor, or -1 with errno set. *draft is to be freed either way. */
static int open_draft(int dir_fd, const char *name, char **draft)
{
    for (int tries = 0; tries < DRAFT_TRIES; tries++) {
        free(*draft);
        *draft = xasprintf("%s.%u" DRAFT_SUFFIX, name, arc4random());
        AUTO_FD int fd = openat(dir_fd, *draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0)
            return -1;
        /* Before we had the lock, somebody may have taken it for a dead one. */
        struct stat info;
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &info) == 0 && info.st_nlink > 0)
            return take_fd(&fd);
        int errnum = errno;
        unlinkat(dir_fd, *draft, 0);
        errno = errnum;
    }
    return -1;
}

int file_replace(int dir_fd, const char *name, const void *data, size_t length, bool durable,
                 struct error *err)
{
    AUTO_FREE char *folder = path_parent(name);
    AUTO_FREE char *draft = NULL;
    clear_drafts_of(dir_fd, folder, basename(name));
    AUTO_FD int fd = open_draft(dir_fd, name, &draft);
    if (fd < 0)
        return fail_errno(err, "cannot write %s", name);
    if (write_all(fd, data, length) < 0 || (durable && fdatasync(fd) < 0) ||
        renameat(dir_fd, draft, dir_fd, name) < 0) {
        fail_errno(err, "cannot write %s", name);
        unlinkat(dir_fd, draft, 0);
        return -1;
    }
    return durable && flush_folder(dir_fd, folder) < 0 ? fail_errno(err, "cannot flush %s", name) : 0;
}

int file_remove(int dir_fd, const char *name, struct error *err)
{
    AUTO_FREE char *folder = path_parent(name);
    clear_drafts_of(dir_fd, folder, basename(name));
    if (unlinkat(dir_fd, name, 0) < 0 || flush_folder(dir_fd, folder) < 0)
        return fail_errno(err, "cannot remove %s", name);
    return 0;
}
