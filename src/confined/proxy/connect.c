/*
 * Addresses are tried in turn, but one that is slow to answer only delays the next by a moment and stays
 * in the race (RFC 8305). So a dead IPv6 route costs a quarter of a second.
 */
#include "confined/proxy/connect.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

enum {
    HEAD_START_MS = 250,
    CONNECT_MS = 20 * 1000,
    KEEPALIVE_IDLE_S = 300,
    DESCRIPTORS_KEPT = 128,
};

struct attempt {
    struct race *race;
    struct watch *watch; /* NULL unless it is under way */
    int fd;
};

struct race {
    race_fn *done;
    void *context;
    struct address_list addresses;
    int port;
    struct attempt attempts[ADDRESS_LIST_MAX];
    size_t started, under_way;
    int errnum;
    struct timer *next, *deadline;
};

static void attempt_stop(struct attempt *attempt)
{
    if (!attempt->watch)
        return;
    watch_destroy(TAKE(attempt->watch));
    close_fd(&attempt->fd);
    attempt->race->under_way--;
}

void race_cancel(struct race *race)
{
    if (!race)
        return;
    FOR_EACH(attempt, race->attempts)
        attempt_stop(attempt);
    timer_destroy(race->next);
    timer_destroy(race->deadline);
    free(race);
}

static void report(struct race *race, struct stream *stream, size_t index, int errnum)
{
    race_fn *done = race->done;
    void *context = race->context;
    race_cancel(race);
    done(context, stream, index, errnum);
}

static void on_deadline(void *context)
{
    report(context, NULL, 0, ETIMEDOUT);
}

/* That a whole family has no route says less than what another address answered. */
static void note_failure(struct race *race, int errnum)
{
    if (!race->errnum || (errnum != ENETUNREACH && errnum != EAFNOSUPPORT && errnum != EADDRNOTAVAIL))
        race->errnum = errnum;
}

static void on_connected(void *context)
{
    struct attempt *attempt = context;
    struct race *race = attempt->race;
    int errnum = 0;
    getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof(errnum)});
    if (errnum) {
        note_failure(race, errnum);
        attempt_stop(attempt);
        timer_start(race->next, 0);
        return;
    }
    int fd = take_fd(&attempt->fd);
    attempt_stop(attempt);
    /* A tunnel may be silent for good, so the kernel must notice a server that has vanished. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_S}, sizeof(int));
    report(race, stream_from_fd(fd), (size_t)(attempt - race->attempts), 0);
}

/* The kernel gives out the lowest free number, so refusing the highest ones keeps those free. */
bool descriptor_is_reserved(int fd)
{
    struct rlimit files;
    return getrlimit(RLIMIT_NOFILE, &files) == 0 && (rlim_t)fd + DESCRIPTORS_KEPT >= files.rlim_cur;
}

static int open_socket(int family)
{
    AUTO_FD int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && descriptor_is_reserved(fd)) {
        errno = EMFILE;
        return -1;
    }
    return take_fd(&fd);
}

static void on_next(void *context)
{
    struct race *race = context;
    while (race->started < race->addresses.count) {
        struct attempt *attempt = &race->attempts[race->started];
        union socket_address to;
        socklen_t size = address_to_socket(&race->addresses.items[race->started++], race->port, &to);
        AUTO_FD int fd = open_socket(to.any.sa_family);
        if (fd < 0 || (connect(fd, &to.any, size) < 0 && errno != EINPROGRESS)) {
            note_failure(race, errno);
            continue;
        }
        *attempt = (struct attempt){.race = race, .fd = take_fd(&fd)};
        attempt->watch = watch_writable(attempt->fd, on_connected, attempt);
        race->under_way++;
        timer_start(race->next, HEAD_START_MS);
        return;
    }
    if (race->under_way == 0)
        report(race, NULL, 0, race->errnum);
}

struct race *race_start(const struct address_list *addresses, int port, race_fn *done, void *context)
{
    struct race *race = NEW(struct race);
    *race = (struct race){done,
                          context,
                          *addresses,
                          port,
                          .next = timer_after(0, on_next, race),
                          .deadline = timer_after(CONNECT_MS, on_deadline, race)};
    return race;
}
