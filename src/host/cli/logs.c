/* hutch logs. The text comes from the sandbox, so a terminal gets it with controls escaped. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"
#include "lib/base/text.h"

#include <stdio.h>
#include <unistd.h>

enum {
    ANSWER_MS = 30000,
    HELD_MAX = 16 << 20
};

struct reader {
    struct stream *lane;
    struct buf held; /* for --json, everything; for a terminal, an unfinished line */
    bool answered, failed, finished;
    struct error *err;
};

static void print_lines(struct buf *held, bool all)
{
    const char *newline = held->length > 0 ? memrchr(held->data, '\n', held->length) : NULL;
    size_t length = all || held->length > BUFSIZ * 8 ? held->length
                    : newline                        ? (size_t)(newline - held->data) + 1
                                                     : 0;
    for (size_t at = 0; at < length; at += strnlen(held->data + at, length - at) + 1)
        output_text("%.*s", (int)(length - at), held->data + at);
    buf_consume(held, length);
}

static void on_change(void *context)
{
    struct reader *reader = context;
    const char *data;
    size_t length = stream_peek(reader->lane, &data);
    if (!output_is_json() && !isatty(STDOUT_FILENO))
        fwrite(data, 1, length, stdout);
    else if (reader->held.length < HELD_MAX)
        buf_append(&reader->held, data, length);
    else if (!reader->failed)
        reader->failed = fail(reader->err, ERR_TOO_LARGE, "the log is over %d MiB", HELD_MAX >> 20) < 0;
    stream_consume(reader->lane, length);
    if (!output_is_json())
        print_lines(&reader->held, stream_ended(reader->lane));
    reader->finished =
        fflush(stdout) != 0 || reader->failed || (reader->answered && stream_ended(reader->lane));
}

static void on_done(void *context, json_t *result, const struct error *err)
{
    struct reader *reader = context;
    reader->answered = true;
    reader->failed |= err != NULL;
    if (err)
        *reader->err = *err;
    on_change(reader);
}

int cli_logs(json_t *arguments, struct error *err)
{
    struct reader reader = {.err = err};
    RECORD_FROM(args_logs, args, arguments);
    if (args.follow && output_is_json()) {
        fail(err, ERR_INVALID_ARGUMENT, "--follow never ends, so it cannot give one JSON value");
        return error_hint(err, "leave out --follow or --json");
    }
    AUTO_CLIENT struct mux *keeper = client_connect(args.name, err);
    if (!keeper || client_call(keeper, client_request("ping", NULL), ANSWER_MS, NULL, err) < 0)
        return -1;
    struct channel *channel = channel_open(keeper, client_request("logs", arguments));
    channel_watch(channel, NULL, on_done, &reader);
    reader.lane = channel_lane(channel, LANE_MAIN);
    stream_watch(reader.lane, on_change, &reader);
    loop_until(&reader.finished);
    if (!reader.answered)
        channel_cancel(channel);
    if (reader.answered && !reader.failed && stream_error(reader.lane)) {
        reader.failed = true;
        *err = *stream_error(reader.lane);
        error_prefix(err, "the log was cut short");
    }
    stream_abort(reader.lane);

    AUTO_JSON json_t *result = json_pack("{s:o}", "output", json_textn(reader.held.data, reader.held.length));
    buf_clear(&reader.held);
    return reader.failed ? -1 : output_result(result);
}
