#include "confined/tools/browser/download_room.h"

#include "lib/io/loop.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    TOTAL_GIB = 16,
    FILE_LEAST = 1 << 20, /* each file counts as at least this much, which caps their number */
    RESERVE = 1 << 30,    /* is left free on the disk, */
    RESERVE_PARTS = 20,   /* or one of this many parts of a small one */
    FRESH_MS = 100,       /* a page decides how often we are asked */
};

static int64_t unused_of_total(const char *folder)
{
    int64_t left = (int64_t)TOTAL_GIB << 30;
    DIR *listing = opendir(folder);
    struct stat info;
    for (const struct dirent *entry; listing && left > 0 && (entry = readdir(listing));)
        if (*entry->d_name != '.' && fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            left -= MAX(info.st_size, FILE_LEAST);
    if (listing)
        closedir(listing);
    return left;
}

static int64_t spare_on_disk(const char *folder, int dir_fd)
{
    struct statvfs disk;
    if ((statvfs(folder, &disk) < 0 && fstatvfs(dir_fd, &disk) < 0) || disk.f_blocks == 0)
        return INT64_MAX;
    int64_t size = (int64_t)(disk.f_blocks * disk.f_frsize);
    return (int64_t)(disk.f_bavail * disk.f_frsize) - MIN(RESERVE, size / RESERVE_PARTS);
}

void download_room_measure(struct download_room *room, const char *folder, int dir_fd)
{
    if (room->measured_at > 0 && loop_now() - room->measured_at < FRESH_MS)
        return;
    int64_t unused = unused_of_total(folder), spare = spare_on_disk(folder, dir_fd);
    if (unused <= spare)
        fail(&room->beyond, ERR_TOO_LARGE, "the downloads in %s would pass %d GiB: move some elsewhere",
             folder, TOTAL_GIB);
    else
        fail(&room->beyond, ERR_TOO_LARGE, "the disk of %s is too full for it", folder);
    room->bytes = MIN(unused, spare);
    room->measured_at = loop_now();
}
