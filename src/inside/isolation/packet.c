/* JSON objects with descriptors attached. The peer may be hostile. */
#include "inside/isolation/packet.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PACKET_MAX = 32 * 1024
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(PACKET_FDS * sizeof(int))];
};

int packet_send(int socket_fd, const struct packet *packet, struct error *err)
{
    AUTO_FREE char *text = json_dumps(packet->body, JSON_COMPACT);
    struct iovec data = {text, strlen(text)};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    size_t count = 0;
    while (count < PACKET_FDS && packet->fds[count] >= 0)
        count++;
    union control control = {.room = {0}};
    if (count > 0) {
        control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), packet->fds, count * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    if (sendmsg(socket_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return fail_errno(err, "cannot send to the guest");
    return 0;
}

int packet_receive(int socket_fd, int timeout_ms, struct packet *packet, struct error *err)
{
    struct pollfd readable = {.fd = socket_fd, .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&readable, 1, timeout_ms)) == 0)
        return fail(err, ERR_TIMEOUT, "the guest did not answer within %d ms", timeout_ms);

    AUTO_FREE char *text = xmalloc(PACKET_MAX);
    struct iovec data = {text, PACKET_MAX};
    union control control;
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(packet->fds))};
    ssize_t length = recvmsg(socket_fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (length < 0)
        return fail_errno(err, "cannot hear from the guest");
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(packet->fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));

    packet->body = json_loadb(text, (size_t)length, 0, NULL);
    if (!json_is_object(packet->body))
        return fail(err, ERR_UNAVAILABLE, "the guest gave no answer");
    json_t *failure = json_object_get(packet->body, "error");
    return failure ? error_from_json(err, failure) : 0;
}

void packet_answer(int socket_fd, int fd, const struct error *failure)
{
    AUTO_JSON json_t *body = failure ? json_pack("{s:o}", "error", error_to_json(failure)) : json_object();
    struct error ignored; /* the peer has stopped waiting */
    packet_send(socket_fd, &(struct packet){body, {failure ? -1 : fd, -1}}, &ignored);
}

void packet_clear(struct packet *packet)
{
    json_decref(TAKE(packet->body));
    FOR_EACH(fd, packet->fds)
        close_fd(fd);
}
