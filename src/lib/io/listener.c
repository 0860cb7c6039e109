#include "lib/io/listener.h"

#include "lib/base/mem.h"
#include "lib/io/loop.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    RETRY_MS = 100
};

struct listener {
    int fd;
    struct watch *watch;
    struct timer *retry;
    listener_fn *fn;
    void *context;
};

static void on_readable(void *context)
{
    struct listener *listener = context;
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        listener->fn(listener->context, fd);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        watch_enable(listener->watch, false);
        timer_start(listener->retry, RETRY_MS);
    }
}

static void on_retry(void *context)
{
    struct listener *listener = context;
    watch_enable(listener->watch, true);
}

struct listener *listener_create(int fd, listener_fn *fn, void *context)
{
    struct listener *listener = NEW(struct listener);
    ioctl(fd, FIONBIO, &(int){1});
    *listener = (struct listener){fd, watch_readable(fd, on_readable, listener),
                                  timer_new(on_retry, listener), fn, context};
    return listener;
}

void listener_enable(struct listener *listener, bool enabled)
{
    timer_stop(listener->retry);
    watch_enable(listener->watch, enabled);
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    watch_destroy(listener->watch);
    timer_destroy(listener->retry);
    close_fd(&listener->fd);
    free(listener);
}
