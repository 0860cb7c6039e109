#include "host/image/disk_space.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/statvfs.h>

enum {
    CHECK_EVERY = 4 << 20,
    RESERVE_MAX = 256 << 20,
    RESERVE_DIVISOR = 20 /* of a small disk's size */
};

int room_take(struct room *room, uint64_t bytes, struct error *err)
{
    room->unchecked += bytes;
    if (room->unchecked < CHECK_EVERY)
        return 0;
    room->unchecked = 0;
    struct statvfs disk;
    if (fstatvfs(room->fd, &disk) < 0)
        return fail_errno(err, "cannot find how much of the disk is free");
    uint64_t left = disk.f_bavail * disk.f_frsize;
    uint64_t reserve = MIN(disk.f_blocks * disk.f_frsize / RESERVE_DIVISOR, RESERVE_MAX);
    if (disk.f_blocks == 0 || bytes + reserve <= left) /* a tmpfs may have no size */
        return 0;
    errno = ENOSPC;
    return fail_errno(err,
                      "it needs %" PRIu64 " MiB more, and of the %" PRIu64 " MiB free, %" PRIu64
                      " are kept for other programs",
                      howmany(bytes, 1 << 20), left >> 20, reserve >> 20);
}
