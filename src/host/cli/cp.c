/* `hutch cp`: packs a local tree onto a lane, or unpacks the hostile one that a sandbox sends. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/cmdline/progress.h"
#include "host/cmdline/terminal.h"
#include "host/sandbox/client.h"
#include "lib/base/text.h"
#include "lib/filetree/tree.h"
#include "model/protocol/guest_files.h"

#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    BUFFER_SIZE = 128 << 10,
    TICK_MS = 200,
    STALLED_SECONDS = 120,
    SKIPS_SHOWN = 100,
    FAILURES_SHOWN = 1000,
};

struct copy {
    struct packer *packer;     /* when copying in */
    struct unpacker *unpacker; /* when copying out */
    char *buffer;
    struct tree_tally tally;
    struct progress progress;

    struct channel *channel; /* NULL once answered */
    struct stream *lane;
    bool packed;
    struct timer *tick;
    int idle_ticks; /* not the clock, so that time spent suspended is no stall */

    int64_t left_out; /* entries that failed, while the copy went on */
    struct error first_failure;

    bool failed;
    struct error err;
    int signal_number;
};

/* A name may hold anything. */
static void print_line(struct copy *copy, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    for (char *newline = printable; (newline = strchr(newline, '\n'));)
        *newline = '?';
    progress_clear(&copy->progress);
    fprintf(stderr, "hutch: %s\n", printable);
}

static void on_skip(void *context, const char *path, const char *what)
{
    struct copy *copy = context;
    AUTO_FREE char *line = xasprintf("skipped %s (%s)", path, what);
    if (copy->tally.skipped <= SKIPS_SHOWN)
        print_line(copy, line);
}

static void on_failure(void *context, const struct error *why)
{
    struct copy *copy = context;
    if (copy->left_out++ == 0)
        copy->first_failure = *why;
    if (copy->left_out <= FAILURES_SHOWN)
        print_line(copy, why->message);
}

static int send_some(struct copy *copy)
{
    /* Waiting for an empty queue lets most bytes go straight from the buffer to the socket. */
    while (!copy->packed && stream_queued(copy->lane) == 0 && !stream_gone(copy->lane)) {
        ssize_t length = packer_read(copy->packer, copy->buffer, BUFFER_SIZE, &copy->err);
        if (length < 0)
            return -1;
        stream_write(copy->lane, copy->buffer, (size_t)length);
        copy->packed = length == 0;
    }
    if (copy->packed)
        stream_end(copy->lane);
    return 0;
}

static int receive_some(struct copy *copy)
{
    const char *data;
    size_t length = stream_peek(copy->lane, &data);
    if (unpacker_write(copy->unpacker, data, length, &copy->err) < 0)
        return -1;
    stream_consume(copy->lane, length);
    return 0;
}

static void on_lane(void *context)
{
    struct copy *copy = context;
    copy->idle_ticks = 0;
    if (!copy->failed)
        copy->failed = (copy->packer ? send_some : receive_some)(copy) < 0;
}

static void on_answer(void *context, json_t *result, const struct error *err)
{
    struct copy *copy = context;
    copy->channel = NULL;
    if (err && !copy->failed) {
        copy->err = *err;
        copy->failed = true;
    }
    size_t index;
    json_t *failure;
    RECORD_FROM(guest_tree_failures, outcome, result);
    json_array_foreach(outcome.failures, index, failure) {
        struct error why;
        error_from_json(&why, failure);
        on_failure(copy, &why);
    }
    if (copy->left_out > 0)
        copy->left_out = MAX(copy->left_out, outcome.failed);
}

static void on_tick(void *context)
{
    struct copy *copy = context;
    progress_show(&copy->progress, copy->tally.bytes, copy->tally.total_bytes);
    timer_start(copy->tick, TICK_MS);
    if (++copy->idle_ticks < STALLED_SECONDS * 1000 / TICK_MS || copy->failed)
        return;
    fail(&copy->err, ERR_TIMEOUT, "the copy made no progress for %d s", STALLED_SECONDS);
    copy->failed = true;
}

/* A lane that breaks does not end the copy: the answer, which says why, is still to come. */
static bool is_over(const struct copy *copy)
{
    if (copy->failed || interrupt_signal)
        return true;
    return !copy->channel && (copy->packer || unpacker_finished(copy->unpacker) || stream_ended(copy->lane));
}

static void wait_for_end(struct copy *copy)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    FOR_EACH(number, signals)
        interrupt_catch(*number, false);
    progress_init(&copy->progress);
    copy->tick = timer_after(TICK_MS, on_tick, copy);
    while (!is_over(copy))
        loop_turn();
    timer_destroy(copy->tick);
    progress_clear(&copy->progress);
    copy->signal_number = interrupts_end();
}

/* Steals `request`. */
static int transfer(struct copy *copy, const char *sandbox, json_t *request)
{
    struct mux *mux = client_connect(sandbox, &copy->err);
    if (!mux) {
        json_decref(request);
        return -1;
    }
    copy->channel = channel_open(mux, request);
    channel_watch(copy->channel, NULL, on_answer, copy);
    copy->lane = channel_lane(copy->channel, LANE_MAIN);
    stream_watch(copy->lane, on_lane, copy);
    if (copy->unpacker)
        stream_end(copy->lane);
    wait_for_end(copy);
    channel_cancel(copy->channel);
    stream_abort(copy->lane);
    mux_destroy(mux);

    if (copy->failed)
        return -1;
    bool whole = copy->packer ? copy->packed : unpacker_finished(copy->unpacker);
    return whole ? 0 : fail(&copy->err, ERR_UNAVAILABLE, "the copy was cut short");
}

static int copy_in(struct copy *copy, const char *source, const char *sandbox, const char *destination)
{
    if (packer_create(source, &copy->tally, &copy->packer, &copy->err) < 0)
        return -1;
    packer_keep_going(copy->packer);
    AUTO_FREE char *buffer = copy->buffer = xmalloc(BUFFER_SIZE);
    AUTO_FREE char *name = tree_source_name(source);
    int result = transfer(
        copy, sandbox, GUEST_FILE_REQUEST("tree_put", .path = destination, .name = name, .keep_going = true));
    packer_destroy(copy->packer);
    return result;
}

static int copy_out(struct copy *copy, const char *sandbox, const char *source, const char *destination)
{
    AUTO_FREE char *path = tree_sandbox_path(source);
    AUTO_FREE char *name = tree_source_name(path);
    copy->unpacker = unpacker_create(destination, name, &copy->tally);
    unpacker_withhold(copy->unpacker, S_IWOTH); /* the host has other users */
    int result = transfer(copy, sandbox, GUEST_FILE_REQUEST("tree_get", .path = source, .keep_going = true));
    unpacker_destroy(copy->unpacker);
    return result;
}

/* Cuts NAME:PATH at its colon and returns PATH. A local path, with no colon before any slash, gives NULL. */
static const char *split_sandbox(char *argument)
{
    char *colon = argument + strcspn(argument, ":/");
    if (*colon != ':' || colon == argument)
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static int usage_failure(const char *problem, struct error *err)
{
    fail(err, ERR_INVALID_ARGUMENT, "%s", problem);
    return error_hint(err,
                      "write one side as NAME:PATH, as in `hutch cp notes.txt box:`, and a local path that "
                      "has a colon as ./a:b");
}

static int report_failures(const struct copy *copy)
{
    struct error err = copy->first_failure;
    AUTO_FREE char *summary = xasprintf("the copy lacks %jd %s, and the rest has arrived",
                                        (intmax_t)copy->left_out, copy->left_out == 1 ? "entry" : "entries");
    if (output_is_json())
        error_prefix(&err, "%s", summary);
    else /* the cause is on stderr already */
        snprintf(err.message, sizeof(err.message), "%s", summary);
    output_failure(&err);
    return EXIT_FAILURE;
}

static int report(const struct copy *copy)
{
    const struct tree_tally *tally = &copy->tally;
    if (tally->skipped > SKIPS_SHOWN)
        fprintf(stderr, "hutch: skipped %ju more\n", (uintmax_t)(tally->skipped - SKIPS_SHOWN));
    if (copy->left_out > 0)
        return report_failures(copy);
    AUTO_JSON json_t *result = json_pack("{s:I, s:I, s:I}", "files", (json_int_t)tally->files, "bytes",
                                         (json_int_t)tally->bytes, "skipped", (json_int_t)tally->skipped);
    return output_result(result);
}

int cli_cp(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_cp, args, arguments);
    AUTO_FREE char *source = xstrdup(args.source), *destination = xstrdup(args.destination);
    if (!*source || !*destination)
        return usage_failure("a path is empty", err);
    const char *from = split_sandbox(source), *to = split_sandbox(destination);
    if (!from == !to)
        return usage_failure(from ? "both paths are in a sandbox" : "neither path is in a sandbox", err);

    signal(SIGXFSZ, SIG_IGN); /* a file size limit becomes an error that names the file */
    struct copy copy = {.tally = {.on_skip = on_skip, .on_failure = on_failure, .context = &copy}};
    int result = to ? copy_in(&copy, source, destination, to) : copy_out(&copy, source, from, destination);
    if (copy.signal_number)
        raise(copy.signal_number); /* so that a calling shell stops too */
    return result < 0 ? output_failure(&copy.err) : report(&copy);
}
