/* Receives lent folders in PID 1. Only the host can reach the socket; the paths inside are the workload's. */
#include "guest/loans.h"

#include "io/loop.h"
#include "isolation/packet.h"
#include "isolation/tree.h"

#include <sys/socket.h>
#include <sys/stat.h>

struct lender {
    int fd;
    struct watch *watch;
};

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
    AUTO_FREE char *target = json_to_bytes(json_object_get(loan.body, "target"));
    if (!target)
        return fail(err, ERR_INVALID_ARGUMENT, "a lent folder has no target");
    if (!already_shown(loan.fds[0], target) && tree_graft(loan.fds[0], target, err) < 0)
        return -1;
    /* A lock that came with the folder stays open, and so held, until the sandbox ends. */
    take_fd(&loan.fds[1]);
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

static void on_connection(void *context)
{
    int fd = accept4(*(int *)context, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    struct lender *lender = NEW(struct lender);
    *lender = (struct lender){fd, watch_readable(fd, on_loan, lender)};
}

void loans_listen(int listen_fd)
{
    static int fd;
    fd = listen_fd;
    watch_readable(fd, on_connection, &fd);
}
