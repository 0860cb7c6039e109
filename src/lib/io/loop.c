#include "lib/io/loop.h"

#include "lib/base/mem.h"
#include "lib/base/timespec.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <malloc.h>
#include <signal.h>

struct source {
    struct event event;
    loop_fn *fn;
    void *context;
};

struct timer {
    struct source source;
};

struct watch {
    struct source source;
};

static struct event_base *the_base;

static void create_base(int features)
{
    struct event_config *config = event_config_new();
    event_config_require_features(config, features);
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV |
                                      EVENT_BASE_FLAG_NO_CACHE_TIME);
    /* Callbacks that keep waking each other must not shut out descriptors and timeouts. */
    event_config_set_max_dispatch_interval(config, NULL, 256, 0);
    the_base = event_base_new_with_config(config);
    event_config_free(config);
    if (!the_base)
        abort();

    /* Streams report a closed peer as an error. Programs that we start get the default back. */
    signal(SIGPIPE, SIG_IGN);
    /* Stream buffers come and go with every burst; left alone, malloc would map and unmap each one. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

static struct event_base *base(void)
{
    if (!the_base)
        create_base(0);
    return the_base;
}

void loop_accept_any_file(void)
{
    if (!the_base)
        create_base(EV_FEATURE_FDS);
}

void loop_turn(void)
{
    if (event_base_loop(base(), EVLOOP_ONCE) < 0)
        abort();
}

void loop_until(const bool *done)
{
    while (!*done)
        loop_turn();
}

int64_t loop_wall_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return timespec_ms(now);
}

int64_t loop_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return timespec_ms(now);
}

static void dispatch(evutil_socket_t fd, short what, void *context)
{
    struct source *source = context;
    source->fn(source->context);
}

static void source_init(struct source *source, int fd, short what, loop_fn *fn, void *context)
{
    source->fn = fn;
    source->context = context;
    event_assign(&source->event, base(), fd, what, dispatch, source);
}

struct timer *timer_new(loop_fn *fn, void *context)
{
    struct timer *timer = NEW(struct timer);
    source_init(&timer->source, -1, 0, fn, context);
    return timer;
}

void timer_start(struct timer *timer, int64_t milliseconds)
{
    event_del(&timer->source.event);
    if (milliseconds <= 0)
        event_active(&timer->source.event, EV_TIMEOUT, 0);
    else
        event_add(&timer->source.event, &(struct timeval){milliseconds / 1000, milliseconds % 1000 * 1000});
}

void timer_stop(struct timer *timer)
{
    event_del(&timer->source.event);
}

void timer_destroy(struct timer *timer)
{
    if (timer)
        timer_stop(timer);
    free(timer);
}

static struct watch *watch_new(int fd, short what, loop_fn *fn, void *context)
{
    struct watch *watch = NEW(struct watch);
    source_init(&watch->source, fd, (short)(what | EV_PERSIST), fn, context);
    watch_enable(watch, true);
    return watch;
}

struct watch *watch_readable(int fd, loop_fn *fn, void *context)
{
    return watch_new(fd, EV_READ, fn, context);
}

struct watch *watch_writable(int fd, loop_fn *fn, void *context)
{
    return watch_new(fd, EV_WRITE, fn, context);
}

struct watch *watch_signal(int signal_number, loop_fn *fn, void *context)
{
    return watch_new(signal_number, EV_SIGNAL, fn, context);
}

void watch_enable(struct watch *watch, bool enabled)
{
    if (enabled)
        event_add(&watch->source.event, NULL);
    else
        event_del(&watch->source.event);
}

void watch_destroy(struct watch *watch)
{
    if (watch)
        watch_enable(watch, false);
    free(watch);
}
