#include "inside/guest/net/listen.h"

#include "inside/guest/net/dns.h"
#include "lib/io/loop.h"
#include "model/protocol/guest.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <fcntl.h>
#include <sys/socket.h>

enum {
    QUERIES_PER_TURN = 64 /* a flood of them must not shut out everything else */
};

static struct names names;
static int resolver_fd;

static void on_queries(void *context)
{
    for (int i = 0; i < QUERIES_PER_TURN; i++) {
        uint8_t query[DNS_MESSAGE_MAX], reply[DNS_MESSAGE_MAX];
        struct sockaddr_in sender;
        socklen_t size = sizeof(sender);
        ssize_t length = recvfrom(resolver_fd, query, sizeof(query), 0, (struct sockaddr *)&sender, &size);
        if (length < 0)
            return;
        size_t reply_length = dns_answer(&names, query, (size_t)length, reply);
        if (reply_length > 0) /* if it is lost, the client asks again */
            sendto(resolver_fd, reply, reply_length, 0, (struct sockaddr *)&sender, size);
    }
}

static json_t *describe_connection(int fd)
{
    struct sockaddr_in wanted = {0};
    if (getsockname(fd, (struct sockaddr *)&wanted, &(socklen_t){sizeof(wanted)}) < 0)
        return NULL;
    char text[INET_ADDRSTRLEN];
    uint32_t address = ntohl(wanted.sin_addr.s_addr);
    const char *host = names_in_range(address) ? names_find(&names, address)
                                               : inet_ntop(AF_INET, &wanted.sin_addr, text, sizeof(text));
    return host ? GUEST_REQUEST(accept, .port = ntohs(wanted.sin_port), .tag = "direct", .host = host) : NULL;
}

int direct_start(int listen_fd, struct error *err)
{
    const struct sockaddr_in address = {AF_INET, htons(NS_DEFAULTPORT), {htonl(INADDR_LOOPBACK)}};
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
        return fail_errno(err, "cannot start the sandbox's resolver");
    resolver_fd = take_fd(&fd);
    watch_readable(resolver_fd, on_queries, NULL);
    fcntl(listen_fd, F_SETFD, FD_CLOEXEC);
    listen_forward(listen_fd, describe_connection);
    return 0;
}
