#include "lib/io/descriptor.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

int descriptor_send(int socket_fd, int fd, int64_t number)
{
    union control control = {.room = {0}};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    const struct msghdr message = {NULL, 0,        &(struct iovec){&number, sizeof(number)},
                                   1,    &control, sizeof(control)};
    return sendmsg(socket_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -1 : 0;
}

int descriptor_receive(int socket_fd, int64_t *number)
{
    union control control;
    int fd = -1;
    /* With room for no more than one, the kernel closes any others. */
    struct msghdr message = {NULL, 0,        &(struct iovec){number, sizeof(*number)},
                             1,    &control, CMSG_LEN(sizeof(fd))};
    ssize_t length = recvmsg(socket_fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (length < 0)
        return -1;
    if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    else
        errno = length == 0 ? EPIPE : EMFILE;
    return fd;
}
