/* `listen`. */
#include "inside/guest/net/listen.h"

#include "inside/guest/net/dial.h"
#include "inside/guest/requests.h"
#include "lib/io/listener.h"
#include "lib/io/relay.h"

#include <netinet/in.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ACCEPTED_MAX = 2048
};

struct port {
    SLIST_ENTRY(port) link;
    int number;
    char *tag;
    listen_describe_fn *describe; /* instead of those two */
    struct listener *listener;
};

static SLIST_HEAD(, port) ports;
static struct mux *keeper;
static long accepted;

/* Connections that are not accepted wait in the backlog. Half of our descriptors are kept for other work. */
static void regulate_listeners(void)
{
    bool accepting = keeper && accepted < MIN(ACCEPTED_MAX, sysconf(_SC_OPEN_MAX) / 2);
    struct port *port;
    SLIST_FOREACH(port, &ports, link)
    listener_enable(port->listener, accepting);
}

void listen_set_keeper(struct mux *mux)
{
    keeper = mux;
    regulate_listeners();
}

static void on_connection_over(void *context)
{
    accepted--;
    regulate_listeners();
}

static void on_connection(void *context, int fd)
{
    const struct port *port = context;
    json_t *request =
        port->describe ? port->describe(fd) : GUEST_REQUEST(accept, .port = port->number, .tag = port->tag);
    if (!request) {
        stream_abort(stream_from_fd(fd));
        return;
    }
    relay_start(stream_from_fd(fd), mux_dial(keeper, request), on_connection_over, NULL);
    accepted++;
    regulate_listeners();
}

static void add_port(int listen_fd, struct port settings)
{
    struct port *port = NEW(struct port);
    *port = settings;
    port->listener = listener_create(listen_fd, on_connection, port);
    SLIST_INSERT_HEAD(&ports, port, link);
    regulate_listeners();
}

void listen_forward(int listen_fd, listen_describe_fn *describe)
{
    add_port(listen_fd, (struct port){.describe = describe});
}

static int open_port(int number, const char *tag, struct error *err)
{
    struct port *port;
    SLIST_FOREACH(port, &ports, link)
    if (port->number == number)
        return 0;
    const struct sockaddr_in address = {AF_INET, htons(number), {htonl(INADDR_LOOPBACK)}};
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail_errno(err, "cannot listen on port %d in the sandbox", number);
    add_port(take_fd(&fd), (struct port){.number = number, .tag = tag ? xstrdup(tag) : NULL});
    return 0;
}

int listen_request(struct channel *channel, json_t *request, struct error *err)
{
    RECORD_FROM(guest_listen, wanted, request);
    if (dial_check_port(wanted.port, err) < 0 || open_port((int)wanted.port, wanted.tag, err) < 0)
        return -1;
    channel_reply(channel, NULL);
    return 0;
}
