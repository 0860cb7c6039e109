/* Working on a sandbox's or an image's files from the host, in a child that has their ids. */
#include "inside/isolation/diagnose.h"
#include "inside/isolation/ids.h"
#include "lib/base/text.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Real root needs no namespace. Others tell the parent that they have one, and wait for its map. */
static int enter(const struct ids *ids, int parent_fd, struct error *err)
{
    if (ids->kind != IDS_RANGE && unshare(CLONE_NEWUSER) < 0) {
        fail_errno(err, "cannot create a user namespace");
        return diagnose_namespaces(err);
    }
    char byte = 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (send(parent_fd, &byte, 1, MSG_NOSIGNAL) != 1 || TEMP_FAILURE_RETRY(recv(parent_fd, &byte, 1, 0)) != 1)
        _exit(EXIT_FAILURE);
    return 0;
}

/* The child sends one byte when it wants its map, and a whole error if it fails. */
static int attend(pid_t child, int child_fd, const struct ids *ids, struct error *err)
{
    struct error heard;
    ssize_t length = TEMP_FAILURE_RETRY(recv(child_fd, &heard, sizeof(heard), 0));
    if (length == 1) {
        if (ids->kind != IDS_RANGE && ids_map(child, ids, err) < 0)
            return -1;
        send(child_fd, "", 1, MSG_NOSIGNAL);
        length = TEMP_FAILURE_RETRY(recv(child_fd, &heard, sizeof(heard), 0));
    }
    if (length != sizeof(heard))
        return 0;
    *err = heard;
    return -1;
}

int ids_run(const struct ids *ids, int (*fn)(void *context, struct error *err), void *context,
            struct error *err)
{
    AUTO_FD_PAIR int sockets[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return fail_errno(err, "cannot create a socket");
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        return fail_errno(err, "cannot start a process");
    if (child == 0) {
        close_fd(&sockets[0]);
        if (enter(ids, sockets[1], err) < 0 || fn(context, err) < 0)
            send(sockets[1], err, sizeof(*err), MSG_NOSIGNAL);
        _exit(EXIT_SUCCESS);
    }
    close_fd(&sockets[1]);
    int result = attend(child, sockets[0], ids, err), status = 0;
    close_fd(&sockets[0]);
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (result < 0 || status == 0)
        return result;
    AUTO_FREE char *how = describe_wait_status(status);
    return fail(err, ERR_INTERNAL, "the process that worked on the files %s", how);
}
