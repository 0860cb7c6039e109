/* Receives live mounts in PID 1. Only the host can reach the socket; the paths inside are the workload's. */
#include "inside/guest/files/file_requests.h"

#include "inside/guest/adopted.h"
#include "inside/isolation/packet.h"
#include "inside/isolation/tree.h"
#include "lib/io/listener.h"
#include "lib/io/loop.h"

#include <errno.h>
#include <sys/mount.h>
#include <sys/stat.h>

struct caller {
    int fd;
    struct watch *watch;
};

/* The one folder that came with a lock, which stays open, and so held, for as long as the folder is here. */
static struct {
    char *target;
    int lock_fd;
} locked = {.lock_fd = -1};

static int withdraw(struct error *err)
{
    /* Not lazily: a process that kept the folder open could go on writing behind its next user's back. */
    if (locked.target && !adopted() && umount2(locked.target, UMOUNT_NOFOLLOW) < 0)
        return errno == EBUSY ? fail(err, ERR_UNAVAILABLE, "a process still uses %s", locked.target)
                              : fail_errno(err, "cannot unmount %s", locked.target);
    free(TAKE(locked.target));
    close_fd(&locked.lock_fd);
    return 0;
}

static bool already_shown(int tree_fd, const char *target)
{
    struct stat tree, there;
    return fstat(tree_fd, &tree) == 0 && stat(target, &there) == 0 && tree.st_dev == there.st_dev &&
           tree.st_ino == there.st_ino;
}

static int take_packet(int socket_fd, struct error *err)
{
    AUTO_PACKET struct packet packet = PACKET_EMPTY;
    if (packet_receive(socket_fd, 0, &packet, err) < 0)
        return -1;
    RECORD_FROM(live_mount_request, request, packet.body);
    if (request.withdraw)
        return withdraw(err);
    if (packet.fds[1] >= 0 && locked.target)
        return fail(err, ERR_ALREADY_EXISTS, "%s has not been withdrawn", locked.target);
    if (!request.target)
        return fail(err, ERR_INVALID_ARGUMENT, "a live mount has no target");
    if (!already_shown(packet.fds[0], request.target) && tree_graft(packet.fds[0], request.target, err) < 0)
        return -1;
    if (packet.fds[1] >= 0) {
        locked.target = xstrdup(request.target);
        locked.lock_fd = take_fd(&packet.fds[1]);
    }
    return 0;
}

static void on_packet(void *context)
{
    struct caller *caller = context;
    struct error err;
    packet_answer(caller->fd, -1, take_packet(caller->fd, &err) < 0 ? &err : NULL);
    watch_destroy(caller->watch);
    close_fd(&caller->fd);
    free(caller);
}

static void on_connection(void *context, int fd)
{
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){fd, watch_readable(fd, on_packet, caller)};
}

void live_mounts_listen(int listen_fd)
{
    listener_create(listen_fd, on_connection, NULL);
}
