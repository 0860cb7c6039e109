#include "inside/isolation/netlink.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

/* Pads, and keeps the length of the last message true. */
static void append(struct netlink_batch *batch, const void *data, size_t length)
{
    static const char padding[NLMSG_ALIGNTO];
    buf_append(&batch->bytes, data, length);
    buf_append(&batch->bytes, padding, NLMSG_ALIGN(length) - length);
    uint32_t total = (uint32_t)(batch->bytes.length - batch->message_at);
    memcpy(batch->bytes.data + batch->message_at + offsetof(struct nlmsghdr, nlmsg_len), &total,
           sizeof(total));
}

void netlink_message(struct netlink_batch *batch, uint16_t type, uint16_t flags, const void *header,
                     size_t length)
{
    batch->message_at = batch->bytes.length;
    append(batch, &(struct nlmsghdr){.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags},
           sizeof(struct nlmsghdr));
    append(batch, header, length);
}

void netlink_put(struct netlink_batch *batch, uint16_t type, const void *data, size_t length)
{
    append(batch, &(struct nlattr){(uint16_t)(sizeof(struct nlattr) + length), type}, sizeof(struct nlattr));
    append(batch, data, length);
}

void netlink_put_text(struct netlink_batch *batch, uint16_t type, const char *text)
{
    netlink_put(batch, type, text, strlen(text) + 1);
}

void netlink_put_be32(struct netlink_batch *batch, uint16_t type, uint32_t value)
{
    netlink_put(batch, type, &(uint32_t){htonl(value)}, sizeof(value));
}

size_t netlink_nest(struct netlink_batch *batch, uint16_t type)
{
    size_t nest = batch->bytes.length;
    append(batch, &(struct nlattr){.nla_type = type | NLA_F_NESTED}, sizeof(struct nlattr));
    return nest;
}

void netlink_end_nest(struct netlink_batch *batch, size_t nest)
{
    uint16_t total = (uint16_t)(batch->bytes.length - nest);
    memcpy(batch->bytes.data + nest + offsetof(struct nlattr, nla_len), &total, sizeof(total));
}

int netlink_send(struct netlink_batch *batch, int protocol)
{
    AUTO_BUF struct buf bytes = batch->bytes;
    *batch = (struct netlink_batch){0};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr outcome;
    } reply;
    /* The kernel does the work within send(), so its reply is already there. */
    AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);
    if (fd < 0 || send(fd, bytes.data, bytes.length, 0) < 0 ||
        recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
        return -1;
    errno = reply.header.nlmsg_type == NLMSG_ERROR ? -reply.outcome.error : EPROTO;
    return errno ? -1 : 0;
}
