/* Streams over descriptors. */
#include "lib/io/stream_backend.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reads start small and grow while they come back full, so that a quiet stream costs little. */
enum {
    READ_MIN = 16 << 10,
    READ_MAX = 256 << 10
};

struct fd_stream {
    struct stream stream;
    int input, output;
    struct watch *readable, *writable;
    size_t read_size;
    bool shared;
    bool may_block; /* the output is a blocking pipe, socket or terminal */
};

static void on_readable(void *context)
{
    struct fd_stream *self = context;
    struct stream *stream = &self->stream;
    if (streams_crowded())
        self->read_size = READ_MIN;
    ssize_t got = read(self->input, buf_reserve(&stream->input, self->read_size), self->read_size);
    int errnum = errno;
    buf_commit(&stream->input, got > 0 ? (size_t)got : 0);
    if (got > 0) {
        if ((size_t)got == self->read_size && stream->input.length == (size_t)got && !streams_crowded())
            self->read_size = MIN(self->read_size * 2, (size_t)READ_MAX);
        stream_wake(stream);
    } else if (got == 0 || errnum == EIO) { /* EIO is how a terminal's master sees the last close */
        stream_input_ended(stream, NULL);
    } else if (errnum != EAGAIN && errnum != EINTR) {
        struct error err;
        errno = errnum;
        fail_errno(&err, "the connection broke");
        stream_input_ended(stream, &err);
    }
    /* One read beyond the limit is let through, so that a prompt owner costs no change of watch. */
    if (stream->input_ended || stream->input.length > self->read_size)
        watch_enable(self->readable, false);
}

static void fd_consumed(struct stream *stream, size_t length)
{
    struct fd_stream *self = (struct fd_stream *)stream;
    if (!stream->input_ended && stream->input.length < self->read_size)
        watch_enable(self->readable, true);
}

static void on_writable(void *context)
{
    struct fd_stream *self = context;
    stream_flush(&self->stream);
    if (self->writable && self->stream.output.length == 0)
        watch_enable(self->writable, false);
}

/* Once poll() says so, a blocking pipe takes PIPE_BUF bytes without blocking; more, it might not. */
static ssize_t write_without_blocking(int fd, const struct iovec *part)
{
    size_t sent = 0;
    while (sent < part->iov_len && poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) > 0) {
        ssize_t written =
            write(fd, (char *)part->iov_base + sent, MIN(part->iov_len - sent, (size_t)PIPE_BUF));
        if (written < 0)
            return sent > 0 ? (ssize_t)sent : -1;
        sent += (size_t)written;
    }
    return (ssize_t)sent;
}

static size_t fd_send(struct stream *stream, const struct iovec *parts, int count)
{
    struct fd_stream *self = (struct fd_stream *)stream;
    ssize_t written =
        self->may_block ? write_without_blocking(self->output, parts) : writev(self->output, parts, count);
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        stream->write_errno = errno;
        stream_output_gone(stream);
        return 0;
    }
    size_t sent = written < 0 ? 0 : (size_t)written;
    if (sent < parts[0].iov_len + (count > 1 ? parts[1].iov_len : 0)) {
        if (!self->writable)
            self->writable = watch_writable(self->output, on_writable, self);
        watch_enable(self->writable, true);
    }
    return sent;
}

static void fd_end(struct stream *stream)
{
    struct fd_stream *self = (struct fd_stream *)stream;
    if (self->shared || self->output < 0)
        return;
    shutdown(self->output, SHUT_WR);
    if (self->output != self->input) {
        watch_destroy(TAKE(self->writable));
        close_fd(&self->output);
    }
}

static void fd_destroy(struct stream *stream, bool aborted)
{
    struct fd_stream *self = (struct fd_stream *)stream;
    watch_destroy(self->readable);
    watch_destroy(self->writable);
    if (!self->shared) {
        if (aborted && stream->backend->lingers)
            setsockopt(self->input, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                       sizeof(struct linger));
        if (self->output != self->input)
            close_fd(&self->output);
        close_fd(&self->input);
    }
    free(self);
}

static const struct stream_backend plain = {
    .send = fd_send, .consumed = fd_consumed, .end = fd_end, .destroy = fd_destroy};
static const struct stream_backend tcp = {
    .send = fd_send, .consumed = fd_consumed, .end = fd_end, .destroy = fd_destroy, .lingers = true};

static struct fd_stream *create(int input, int output, const struct stream_backend *backend)
{
    struct fd_stream *self = NEW(struct fd_stream);
    stream_init(&self->stream, backend);
    self->input = input;
    self->output = output;
    self->read_size = READ_MIN;
    self->stream.input_ended = input < 0;
    self->stream.output_gone = output < 0;
    if (input >= 0)
        self->readable = watch_readable(input, on_readable, self);
    return self;
}

static void make_nonblocking(int fd)
{
    if (fd >= 0)
        ioctl(fd, FIONBIO, &(int){1});
}

struct stream *stream_from_fd(int fd)
{
    make_nonblocking(fd);
    bool is_tcp = setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0;
    return &create(fd, fd, is_tcp ? &tcp : &plain)->stream;
}

int stream_take_fd(struct stream *stream)
{
    struct fd_stream *self = (struct fd_stream *)stream;
    int fd = self->input;
    self->shared = true;
    stream_abort(stream);
    return fd;
}

struct stream *stream_from_fds(int input, int output)
{
    make_nonblocking(input);
    make_nonblocking(output);
    return &create(input, output, &plain)->stream;
}

struct stream *stream_from_shared_fds(int input, int output)
{
    struct fd_stream *self = create(input, output, &plain);
    struct stat info;
    self->shared = true;
    self->may_block = output >= 0 && fstat(output, &info) == 0 && !S_ISREG(info.st_mode);
    return &self->stream;
}
