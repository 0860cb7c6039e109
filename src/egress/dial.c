/*
 * Addresses are tried in turn, but one that is slow to answer only delays the next by a moment and stays
 * in the race (RFC 8305). So a dead IPv6 route costs a quarter of a second.
 */
#include "egress/dial.h"

#include "egress/route.h"

#include <errno.h>
#include <netinet/tcp.h>

enum {
    HEAD_START_MS = 250,
    CONNECT_MS = 20 * 1000,
    KEEPALIVE_IDLE_S = 300,
};

struct attempt {
    struct dial *dial;
    struct watch *watch; /* NULL unless it is under way */
    int fd;
};

struct dial {
    const struct policy *policy;
    struct resolver *resolver;
    struct destination destination;
    bool is_host_port;
    dial_fn *done;
    void *context;

    struct lookup *lookup;
    struct address_list allowed;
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
    attempt->dial->under_way--;
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    lookup_cancel(dial->lookup);
    FOR_EACH(attempt, dial->attempts)
        attempt_stop(attempt);
    timer_destroy(dial->next);
    timer_destroy(dial->deadline);
    free(dial);
}

static void report(struct dial *dial, struct stream *stream, const struct error *err)
{
    dial_fn *done = dial->done;
    void *context = dial->context;
    dial_cancel(dial);
    done(context, stream, err);
}

static void report_failure(struct dial *dial, int errnum)
{
    struct error err;
    errno = errnum;
    fail_errno(&err, "cannot connect to %s", destination_format(&dial->destination, 0).text);
    err.code = errnum == ETIMEDOUT ? ERR_TIMEOUT : ERR_UNAVAILABLE;
    report(dial, NULL, &err);
}

static void on_deadline(void *context)
{
    report_failure(context, ETIMEDOUT);
}

/* That a whole family has no route says less than what another address answered. */
static void note_failure(struct dial *dial, int errnum)
{
    if (!dial->errnum || (errnum != ENETUNREACH && errnum != EAFNOSUPPORT && errnum != EADDRNOTAVAIL))
        dial->errnum = errnum;
}

static void on_connected(void *context)
{
    struct attempt *attempt = context;
    struct dial *dial = attempt->dial;
    int errnum = 0;
    getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &errnum, &(socklen_t){sizeof(errnum)});
    if (errnum) {
        note_failure(dial, errnum);
        attempt_stop(attempt);
        timer_start(dial->next, 0);
        return;
    }
    int fd = take_fd(&attempt->fd);
    attempt_stop(attempt);
    /* A tunnel may be silent for good, so the kernel must notice a server that has vanished. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_S}, sizeof(int));
    report(dial, stream_from_fd(fd), NULL);
}

static void on_next(void *context)
{
    struct dial *dial = context;
    while (dial->started < dial->allowed.count) {
        struct attempt *attempt = &dial->attempts[dial->started];
        union socket_address to;
        socklen_t size =
            address_to_socket(&dial->allowed.items[dial->started++], dial->destination.port, &to);
        AUTO_FD int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (fd < 0 || (connect(fd, &to.any, size) < 0 && errno != EINPROGRESS)) {
            note_failure(dial, errno);
            continue;
        }
        *attempt = (struct attempt){.dial = dial, .fd = take_fd(&fd)};
        attempt->watch = watch_writable(attempt->fd, on_connected, attempt);
        dial->under_way++;
        timer_start(dial->next, HEAD_START_MS);
        return;
    }
    if (dial->under_way == 0)
        report_failure(dial, dial->errnum);
}

/* Asked anew for each connection, as a laptop's addresses change. */
static int is_own(const struct address *address, bool *own, struct error *err)
{
    struct address inner = address_unwrap(address);
    if (route_is_local(address, own, err) < 0)
        return -1;
    return *own || address_equal(address, &inner) ? 0 : route_is_local(&inner, own, err);
}

/* Asks the policy about one address from a lookup or, with NULL, about the destination alone. */
static enum verdict judge(struct dial *dial, const struct address *resolved, struct error *why)
{
    const struct destination *destination = &dial->destination;
    struct policy_question question = {destination, dial->is_host_port, resolved};
    const struct address *address = destination->is_address ? &destination->address : resolved;
    if (address && !dial->is_host_port && is_own(address, &question.is_own, why) < 0)
        return VERDICT_DENY;
    struct address_list *allowed = &dial->allowed;
    enum verdict verdict = policy_decide(dial->policy, &question, &allowed->items[allowed->count], why);
    allowed->count += verdict == VERDICT_ALLOW;
    return verdict;
}

static void start_connecting(struct dial *dial)
{
    timer_destroy(dial->next);
    dial->next = timer_new(on_next, dial);
    dial->deadline = timer_new(on_deadline, dial);
    timer_start(dial->deadline, CONNECT_MS);
    on_next(dial);
}

static void on_resolved(void *context, const struct address_list *addresses, const struct error *err)
{
    struct dial *dial = context;
    dial->lookup = NULL;
    struct error why;
    for (size_t i = 0; !err && i < addresses->count; i++)
        judge(dial, &addresses->items[i], &why);
    if (dial->allowed.count > 0)
        start_connecting(dial);
    else
        report(dial, NULL, err ?: &why);
}

static void on_start(void *context)
{
    struct dial *dial = context;
    struct error why;
    enum verdict verdict = judge(dial, NULL, &why);
    if (verdict == VERDICT_RESOLVE)
        dial->lookup = lookup_start(dial->resolver, dial->destination.host, on_resolved, dial, &why);
    if (verdict == VERDICT_ALLOW)
        start_connecting(dial);
    else if (!dial->lookup)
        report(dial, NULL, &why);
}

struct dial *dial_start(const struct policy *policy, struct resolver *resolver,
                        const struct destination *destination, bool is_host_port, dial_fn *done,
                        void *context)
{
    struct dial *dial = NEW(struct dial);
    *dial = (struct dial){.policy = policy,
                          .resolver = resolver,
                          .destination = *destination,
                          .is_host_port = is_host_port,
                          .done = done,
                          .context = context,
                          .next = timer_new(on_start, dial)};
    timer_start(dial->next, 0);
    return dial;
}
