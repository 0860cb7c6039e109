#include "inside/guest/process/output.h"

#include "lib/base/mem.h"
#include "lib/io/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    TERMINAL_BACKLOG_MAX = 128 << 10 /* more than the kernel holds for a terminal */
};

struct output {
    int fd;
    struct watch *watch; /* NULL after the end */
    output_fn *fn;       /* NULL once discarded */
    void *context;
};

/* Returns how much it delivered. */
static size_t read_once(struct output *output)
{
    static char chunk[64 << 10];
    if (!output->watch)
        return 0;
    ssize_t got = read(output->fd, chunk, sizeof(chunk));
    if (got < 0 && errno == EAGAIN)
        return 0;
    size_t length = got > 0 ? (size_t)got : 0; /* a terminal ends with EIO */
    if (length == 0) {
        watch_destroy(TAKE(output->watch));
        close_fd(&output->fd);
    }
    if (output->fn)
        output->fn(output->context, chunk, length);
    return length;
}

static void on_readable(void *context)
{
    struct output *output = context;
    bool discarded = !output->fn;
    read_once(output);
    if (discarded && !output->watch)
        output_destroy(output);
}

struct output *output_create(int fd, output_fn *fn, void *context)
{
    struct output *output = NEW(struct output);
    ioctl(fd, FIONBIO, &(int){1});
    *output = (struct output){fd, watch_readable(fd, on_readable, output), fn, context};
    return output;
}

void output_pause(struct output *output, bool paused)
{
    if (output->watch)
        watch_enable(output->watch, !paused);
}

/* A background job may never stop writing, so this reads no more than can have been waiting. */
void output_flush(struct output *output)
{
    int capacity = fcntl(output->fd, F_GETPIPE_SZ);
    size_t limit = capacity > 0 ? (size_t)capacity : TERMINAL_BACKLOG_MAX;
    for (size_t total = 0, length = 1; length > 0 && total < limit; total += length)
        length = read_once(output);
}

void output_discard(struct output *output)
{
    if (!output || !output->watch) {
        output_destroy(output);
        return;
    }
    output->fn = NULL;
    output_pause(output, false);
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    watch_destroy(output->watch);
    close_fd(&output->fd);
    free(output);
}
