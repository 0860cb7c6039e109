/* `dial`, and the connections of ready checks. */
#include "inside/guest/net/dial.h"

#include "inside/guest/process/confined_job.h"
#include "inside/guest/process/program.h"
#include "inside/guest/requests.h"
#include "lib/io/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    CONNECT_MS = 10000,
};

struct dial {
    struct channel *channel;
    struct confined_job *job;
    int port, fd;
    size_t families_tried;
    struct watch *connecting;
    struct timer *deadline;
    struct error first_failure;
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static const int families[] = {AF_INET, AF_INET6};

static union address loopback(int family, int port)
{
    if (family == AF_INET)
        return (union address){.v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}};
    return (union address){.v6 = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT}};
}

/* With SOCK_NONBLOCK, the connection may still be under way. Returns -1 with errno set. */
static int open_connection(union address address, int flags)
{
    AUTO_FD int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd < 0 || (connect(fd, &address.any, sizeof(address.local)) < 0 && errno != EINPROGRESS))
        return -1;
    return take_fd(&fd);
}

static int fail_to_connect(int port, struct error *err)
{
    fail_errno(err, "cannot connect to port %d in the sandbox", port);
    return error_hint(err, "check that a server inside listens on 127.0.0.1 or ::1 at that port");
}

int dial_check_port(int64_t port, struct error *err)
{
    if (port < 1 || port > UINT16_MAX)
        return fail(err, ERR_INVALID_ARGUMENT, "a port must be a number from 1 to %d", UINT16_MAX);
    return 0;
}

int dial_connect_port(int port, struct error *err)
{
    FOR_EACH(family, families) {
        int fd = open_connection(loopback(*family, port), 0);
        if (fd >= 0)
            return fd;
        if (family == families)
            fail_to_connect(port, err);
    }
    return -1;
}

int dial_connect_path(const char *given, struct error *err)
{
    AUTO_FREE char *path = workspace_path(given);
    if (!path)
        return fail(err, ERR_INVALID_ARGUMENT, "path must be the path of a socket");
    union address address = {.local.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.local.sun_path))
        return fail(err, ERR_TOO_LARGE, "the socket name %s is too long", path);
    memcpy(address.local.sun_path, path, strlen(path) + 1);
    int fd = open_connection(address, 0);
    return fd >= 0 ? fd : fail_errno(err, "cannot connect to %s in the sandbox", path);
}

static void dial_destroy(struct dial *dial)
{
    confined_job_cancel(dial->job);
    watch_destroy(dial->connecting);
    timer_destroy(dial->deadline);
    close_fd(&dial->fd);
    free(dial);
}

static void dial_fail(struct dial *dial, const struct error *err)
{
    channel_fail(dial->channel, err);
    dial_destroy(dial);
}

static void dial_succeed(struct dial *dial, int fd)
{
    relay_start(stream_from_fd(fd), channel_lane(dial->channel, LANE_MAIN), NULL, NULL);
    channel_reply(dial->channel, NULL);
    dial_destroy(dial);
}

static void on_connected(void *context);

/* The reason kept is that of 127.0.0.1, since ::1 may not exist at all. */
static void try_next_family(struct dial *dial)
{
    while (dial->families_tried < COUNT(families)) {
        dial->fd = open_connection(loopback(families[dial->families_tried++], dial->port), SOCK_NONBLOCK);
        if (dial->fd >= 0) {
            dial->connecting = watch_writable(dial->fd, on_connected, dial);
            return;
        }
        if (dial->families_tried == 1)
            fail_to_connect(dial->port, &dial->first_failure);
    }
    dial_fail(dial, &dial->first_failure);
}

static void on_connected(void *context)
{
    struct dial *dial = context;
    int errnum = 0;
    watch_destroy(TAKE(dial->connecting));
    getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof(errnum)});
    if (errnum == 0) {
        dial_succeed(dial, take_fd(&dial->fd));
        return;
    }
    close_fd(&dial->fd);
    errno = errnum;
    if (dial->families_tried == 1)
        fail_to_connect(dial->port, &dial->first_failure);
    try_next_family(dial);
}

static void on_dial_deadline(void *context)
{
    struct dial *dial = context;
    dial_fail(dial, FAILURE(ERR_TIMEOUT, "the server at port %d in the sandbox is not accepting connections",
                            dial->port));
}

static int connect_confined(const void *path, int *fd, struct error *err)
{
    return (*fd = dial_connect_path(path, err)) < 0 ? -1 : 0;
}

static void on_job_done(void *context, int *fd, const struct error *err)
{
    struct dial *dial = context;
    dial->job = NULL;
    if (!err && *fd >= 0) {
        dial_succeed(dial, take_fd(fd));
        return;
    }
    fail(&dial->first_failure, ERR_UNAVAILABLE, "the guest has run out of descriptors");
    dial_fail(dial, err ?: &dial->first_failure);
}

static void on_dial_abandoned(void *context, json_t *result, const struct error *err)
{
    dial_destroy(context);
}

int dial_request(struct channel *channel, json_t *request, struct error *err)
{
    RECORD_FROM(guest_dial, wanted, request);
    const char *path = wanted.path;
    struct confinement user;
    if (program_find_user(wanted.user, &user, err) < 0 || (!path && dial_check_port(wanted.port, err) < 0))
        return -1;
    struct dial *dial = NEW(struct dial);
    *dial = (struct dial){channel, .port = (int)wanted.port, .fd = -1};
    if (path &&
        !(dial->job = confined_job_start(connect_confined, path, user.demoted, on_job_done, dial, err))) {
        dial_destroy(dial);
        return -1;
    }
    channel_watch(channel, NULL, on_dial_abandoned, dial);
    if (!path) {
        dial->deadline = timer_after(CONNECT_MS, on_dial_deadline, dial);
        try_next_family(dial);
    }
    return 0;
}
