/*
 * `logs`. Each log is a ring, and a follower is only a position in one, so neither a loud program nor a
 * slow reader costs memory. Output is logged as it comes; a line that another source cuts into is broken.
 */
#include "inside/guest/process/logs.h"

#include "inside/guest/process/output.h"
#include "inside/guest/requests.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/queue.h>

enum {
    RING_SIZE = 256 << 10,
    LINE_LENGTH_MAX = 4096,
    TAIL_MAX = 700,
};

struct follower {
    LIST_ENTRY(follower) link;
    struct log *log;
    struct channel *channel;
    struct stream *lane;
    uint64_t position;
};

struct log {
    STAILQ_ENTRY(log) link;
    char *name;
    char *ring;
    uint64_t written;
    uint64_t unfinished; /* the id of the feed that is in the middle of a line, or 0 */
    LIST_HEAD(, follower) followers;
};

struct feed {
    uint64_t id;
    char *source;
    struct log *log;
    struct output *output;
    struct timer *collect;
    struct buf line, tail;
    feed_line_fn *fn;
    void *context;
    bool ended, released;
};

static struct log combined;
static STAILQ_HEAD(, log) logs = STAILQ_HEAD_INITIALIZER(logs);

static struct log *find_log(const char *source, bool create)
{
    AUTO_FREE char *name = xstrndup(source, strcspn(source, "."));
    struct log *log;
    STAILQ_FOREACH(log, &logs, link)
    if (streq(log->name, name))
        return log;
    if (!create)
        return NULL;
    log = NEW(struct log);
    log->name = TAKE(name);
    STAILQ_INSERT_TAIL(&logs, log, link);
    return log;
}

static void ring_append(struct log *log, const char *data, size_t length)
{
    if (!log->ring)
        log->ring = xmalloc(RING_SIZE);
    while (length > 0) {
        size_t at = log->written % RING_SIZE, part = MIN(length, RING_SIZE - at);
        memcpy(log->ring + at, data, part);
        log->written += part;
        data += part;
        length -= part;
    }
}

/* `piece` is a line or a part of one. */
static void log_append(struct log *log, const struct feed *feed, const char *piece, size_t length)
{
    if (log->unfinished != feed->id) {
        if (log->unfinished)
            ring_append(log, "\n", 1);
        if (!log->name || !streq(log->name, feed->source)) {
            ring_append(log, feed->source, strlen(feed->source));
            ring_append(log, ": ", 2);
        }
    }
    ring_append(log, piece, length);
    log->unfinished = piece[length - 1] == '\n' ? 0 : feed->id;
    struct follower *follower;
    LIST_FOREACH(follower, &log->followers, link)
        stream_wake(follower->lane);
}

static void end_line(struct feed *feed)
{
    AUTO_FREE char *line = buf_take(&feed->line);
    for (size_t length = strlen(line); length > 0 && strchr("\r\n", line[length - 1]);)
        line[--length] = '\0';
    if (feed->fn)
        feed->fn(feed->context, line);
}

static void take_piece(struct feed *feed, const char *piece, size_t length)
{
    if (feed->log) {
        log_append(feed->log, feed, piece, length);
        log_append(&combined, feed, piece, length);
    }
    if (!feed->fn)
        return;
    buf_append(&feed->line, piece, MIN(length, LINE_LENGTH_MAX - feed->line.length));
    if (piece[length - 1] == '\n')
        end_line(feed);
}

static void keep_tail(struct feed *feed, const char *data, size_t length)
{
    size_t kept = MIN(length, (size_t)TAIL_MAX);
    buf_append(&feed->tail, data + length - kept, kept);
    if (feed->tail.length > TAIL_MAX)
        buf_consume(&feed->tail, feed->tail.length - TAIL_MAX);
}

static void on_output(void *context, const char *data, size_t length)
{
    struct feed *feed = context;
    keep_tail(feed, data, length);
    for (const char *end = data + length; data < end;) {
        const char *newline = memchr(data, '\n', (size_t)(end - data));
        const char *next = newline ? newline + 1 : end;
        take_piece(feed, data, (size_t)(next - data));
        data = next;
    }
    if (length > 0)
        return;
    feed->ended = true;
    if (feed->line.length > 0)
        end_line(feed);
    if (feed->released)
        timer_start(feed->collect, 0);
}

static void feed_destroy(void *context)
{
    struct feed *feed = context;
    output_destroy(feed->output);
    timer_destroy(feed->collect);
    buf_clear(&feed->line);
    buf_clear(&feed->tail);
    free(feed->source);
    free(feed);
}

struct feed *feed_create(const char *source, int fd, feed_line_fn *fn, void *context)
{
    static uint64_t last_id;
    struct feed *feed = NEW(struct feed);
    *feed = (struct feed){
        .id = ++last_id,
        .source = source ? xstrdup(source) : NULL,
        .log = source ? find_log(source, true) : NULL,
        .output = output_create(fd, on_output, feed),
        .collect = timer_new(feed_destroy, feed),
        .fn = fn,
        .context = context,
    };
    return feed;
}

void feed_flush(struct feed *feed)
{
    output_flush(feed->output);
}

char *feed_tail(const struct feed *feed)
{
    const char *start = buf_text(&feed->tail), *end = start + feed->tail.length;
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    const char *newline = memchr(start, '\n', (size_t)(end - start));
    if (newline && feed->tail.length == TAIL_MAX)
        start = newline; /* the first line has lost its beginning */
    while (start < end && isspace((unsigned char)*start))
        start++;
    return xstrndup(start, (size_t)(end - start));
}

void feed_release(struct feed *feed)
{
    if (!feed)
        return;
    feed->fn = NULL;
    feed->released = true;
    if (feed->ended)
        feed_destroy(feed);
}

/* Where the oldest whole line starts; or the oldest byte, if one line fills the ring. */
static uint64_t oldest(const struct log *log)
{
    for (uint64_t at = log->written - RING_SIZE; at + 1 < log->written; at++)
        if (log->ring[at % RING_SIZE] == '\n')
            return at + 1;
    return log->written - RING_SIZE;
}

/* Sends what is left from `position` on, after a line that marks any gap. */
static void catch_up(const struct log *log, uint64_t position, struct stream *lane)
{
    if (log->written - position > RING_SIZE) {
        uint64_t resume = oldest(log);
        AUTO_FREE char *notice =
            xasprintf("%s[%" PRIu64 " bytes skipped]\n", position ? "\n" : "", resume - position);
        stream_write_text(lane, notice);
        position = resume;
    }
    while (position < log->written) {
        size_t at = position % RING_SIZE, part = MIN(log->written - position, RING_SIZE - at);
        stream_write(lane, log->ring + at, part);
        position += part;
    }
}

static void follower_destroy(struct follower *follower)
{
    LIST_REMOVE(follower, link);
    stream_abort(follower->lane);
    free(follower);
}

static void on_follower_change(void *context)
{
    struct follower *follower = context;
    const struct log *log = follower->log;
    if (stream_gone(follower->lane)) {
        channel_reply(follower->channel, NULL);
        follower_destroy(follower);
        return;
    }
    if (stream_room(follower->lane) == 0)
        return;
    catch_up(log, follower->position, follower->lane);
    follower->position = log->written;
}

static void on_follower_left(void *context, json_t *result, const struct error *err)
{
    follower_destroy(context);
}

static int fail_unknown(const char *name, struct error *err)
{
    AUTO_BUF struct buf known = {0};
    struct log *log;
    STAILQ_FOREACH(log, &logs, link)
    buf_printf(&known, "%s%s", known.length ? ", " : "", log->name);
    fail(err, ERR_NOT_FOUND, "there is no log named \"%s\"", name);
    return error_hint(err, "the logs are: %s", buf_text(&known));
}

int logs_request(struct channel *channel, json_t *request, struct error *err)
{
    find_log(LOG_OF_COMMANDS, true);
    RECORD_FROM(guest_logs, wanted, request);
    struct log *log = wanted.service ? find_log(wanted.service, false) : &combined;
    if (!log)
        return fail_unknown(wanted.service, err);

    struct stream *lane = channel_lane(channel, LANE_MAIN);
    catch_up(log, 0, lane);
    if (!wanted.follow) {
        stream_close(lane);
        channel_reply(channel, NULL);
        return 0;
    }
    struct follower *follower = NEW(struct follower);
    *follower = (struct follower){.log = log, .channel = channel, .lane = lane, .position = log->written};
    LIST_INSERT_HEAD(&log->followers, follower, link);
    stream_watch(lane, on_follower_change, follower);
    channel_watch(channel, NULL, on_follower_left, follower);
    return 0;
}
