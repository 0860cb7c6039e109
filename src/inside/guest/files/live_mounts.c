/* Receives lent folders in PID 1. Only the host can reach the socket; the paths inside are the workload's. */
#include "inside/guest/files/live_mounts.h"

#include "inside/guest/adopted.h"
#include "inside/isolation/packet.h"
#include "inside/isolation/tree.h"
#include "lib/io/listener.h"
#include "lib/io/loop.h"

#include <errno.h>
#include <sys/mount.h>
#include <sys/stat.h>

struct lender {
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

static int take_loan(int socket_fd, struct error *err)
{
    AUTO_PACKET struct packet loan = PACKET_EMPTY;
    if (packet_receive(socket_fd, 0, &loan, err) < 0)
        return -1;
    if (json_get_bool(loan.body, "withdraw"))
        return withdraw(err);
    if (loan.fds[1] >= 0 && locked.target)
        return fail(err, ERR_ALREADY_EXISTS, "%s has not been withdrawn", locked.target);
    AUTO_FREE char *target = json_to_bytes(json_object_get(loan.body, "target"));
    if (!target)
        return fail(err, ERR_INVALID_ARGUMENT, "a lent folder has no target");
    if (!already_shown(loan.fds[0], target) && tree_graft(loan.fds[0], target, err) < 0)
        return -1;
    if (loan.fds[1] >= 0) {
        locked.target = TAKE(target);
        locked.lock_fd = take_fd(&loan.fds[1]);
    }
    return 0;
}

static void on_loan(void *context)
{
    struct lender *lender = context;
    struct error err;
    packet_answer(lender->fd, -1, take_loan(lender->fd, &err) < 0 ? &err : NULL);
    watch_destroy(lender->watch);
    close_fd(&lender->fd);
    free(lender);
}

static void on_connection(void *context, int fd)
{
    struct lender *lender = NEW(struct lender);
    *lender = (struct lender){fd, watch_readable(fd, on_loan, lender)};
}

void live_mounts_listen(int listen_fd)
{
    listener_create(listen_fd, on_connection, NULL);
}
