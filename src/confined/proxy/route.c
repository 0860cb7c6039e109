/* What the kernel's routing table says about an address. Sends no packet. */
#include "confined/proxy/connect.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>

struct request {
    struct nlmsghdr header;
    struct rtmsg route;
    struct rtattr destination;
    uint8_t bytes[16];
};

/* The fixed start of a reply; the kernel drops the rest. */
struct reply {
    struct nlmsghdr header;
    union {
        struct rtmsg route;
        struct nlmsgerr failure;
    };
};

/* No route; or one of the types unreachable, prohibit and blackhole; or a kernel without IPv6. */
static const int unroutable[] = {ENETUNREACH, EHOSTUNREACH, EACCES, EINVAL, EOPNOTSUPP};

static int cannot_ask(struct error *err)
{
    fail_errno(err, "cannot tell whether an address is the host's own");
    err->code = ERR_UNAVAILABLE;
    return -1;
}

int route_is_local(const struct address *address, bool *is_local, struct error *err)
{
    bool is_ipv4 = address_is_ipv4(address);
    size_t size = is_ipv4 ? 4 : sizeof(address->bytes);
    struct request request = {
        .header = {offsetof(struct request, bytes) + size, RTM_GETROUTE, NLM_F_REQUEST},
        .route = {.rtm_family = is_ipv4 ? AF_INET : AF_INET6, .rtm_dst_len = size * 8},
        .destination = {RTA_LENGTH(size), RTA_DST},
    };
    memcpy(request.bytes, address->bytes + sizeof(address->bytes) - size, size);

    /* The kernel has queued its reply by the time that send() returns. */
    struct reply reply = {0};
    AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
    if (fd < 0 || send(fd, &request, request.header.nlmsg_len, 0) < 0 ||
        recv(fd, &reply, sizeof(reply), 0) < 0)
        return cannot_ask(err);
    if (reply.header.nlmsg_type == RTM_NEWROUTE) {
        *is_local = reply.route.rtm_type == RTN_LOCAL || reply.route.rtm_type == RTN_ANYCAST;
        return 0;
    }
    errno = -reply.failure.error;
    FOR_EACH(errnum, unroutable) {
        if (errno == *errnum) {
            *is_local = false;
            return 0;
        }
    }
    return cannot_ask(err);
}
