/* Streams a command's output as the answer to a request. */
#include "host/server/core/commands.h"
#include "lib/base/base64.h"

#include <sys/param.h>

enum {
    START_MS = 10 * 60 * 1000, /* a start waits for the sandbox's kits */
    PIECE_MAX = 48 << 10,
};

struct follower {
    const struct command_format *format;
    struct exchange *exchange; /* until the command is announced; then `body` */
    struct stream *body;
    struct mux *keeper;
    struct channel *channel; /* NULL once answered, with `result` or `failure` */
    struct stream *lanes[LANE_COUNT];
    int first_lane;
    struct timer *timer; /* the start's deadline; then the keep-alive */
    int64_t keep_alive_ms;
    bool on_terminal;
    json_t *result;
    struct error failure;
};

static void follower_destroy(void *context)
{
    struct follower *follower = context;
    channel_cancel(follower->channel);
    FOR_EACH(lane, follower->lanes)
        stream_abort(*lane);
    mux_destroy(follower->keeper);
    stream_close(follower->body);
    timer_destroy(follower->timer);
    json_decref(follower->result);
    free(follower);
}

static bool pass_piece(struct follower *follower, int lane)
{
    const char *data;
    size_t length = stream_peek(follower->lanes[lane], &data);
    if (length == 0 || stream_room(follower->body) == 0)
        return false;
    length = MIN(length, (size_t)PIECE_MAX);
    AUTO_BUF struct buf text = {0};
    base64_append_encoded(&text, data, length);
    const char *source = follower->on_terminal ? follower->format->terminal
                         : lane == LANE_MAIN   ? "stdout"
                                               : "stderr";
    follower->format->output(follower->body, source, text.data);
    stream_consume(follower->lanes[lane], length);
    follower->first_lane = !lane; /* so that a flood on one does not starve the other */
    return true;
}

static void step(void *context)
{
    struct follower *follower = context;
    if (!follower->body)
        return;
    if (stream_gone(follower->body)) {
        follower_destroy(follower);
        return;
    }
    while (pass_piece(follower, follower->first_lane) || pass_piece(follower, !follower->first_lane))
        continue;
    const struct error *why = follower->result ? NULL : &follower->failure;
    FOR_EACH(lane, follower->lanes) {
        if (follower->channel || !stream_ended(*lane))
            return;
        why = why ?: stream_error(*lane);
    }
    follower->format->end(follower->body, why ? NULL : follower->result, why);
    follower_destroy(follower);
}

static void refuse(struct follower *follower, const struct error *err)
{
    follower->format->refuse(follower->exchange, err);
    follower_destroy(follower);
}

static void on_timer(void *context)
{
    struct follower *follower = context;
    if (!follower->body) {
        fail(&follower->failure, ERR_TIMEOUT, "the command did not start within %d s", START_MS / 1000);
        refuse(follower, &follower->failure);
        return;
    }
    if (stream_queued(follower->body) == 0)
        follower->format->keep_alive(follower->body);
    timer_start(follower->timer, follower->keep_alive_ms);
}

static void on_announced(void *context, json_t *command)
{
    struct follower *follower = context;
    if (follower->body)
        return;
    follower->on_terminal = json_get_bool(command, "tty");
    follower->body = follower->format->begin(TAKE(follower->exchange), command);
    stream_watch(follower->body, step, follower);
    timer_start(follower->timer, follower->keep_alive_ms);
}

static void on_ended(void *context, json_t *result, const struct error *err)
{
    struct follower *follower = context;
    follower->channel = NULL;
    follower->result = json_incref(result);
    if (err)
        follower->failure = *err;
    if (follower->body)
        step(follower);
    else
        refuse(follower, &follower->failure);
}

void command_follow(struct exchange *exchange, struct mux *keeper, json_t *request,
                    const struct command_format *format, int64_t keep_alive_ms)
{
    struct follower *follower = NEW(struct follower);
    *follower = (struct follower){format, exchange, .keeper = keeper, .keep_alive_ms = keep_alive_ms};
    exchange_watch(exchange, follower_destroy, follower);
    follower->channel = channel_open(follower->keeper, request);
    channel_watch(follower->channel, on_announced, on_ended, follower);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        stream_watch(follower->lanes[lane] = channel_lane(follower->channel, lane), step, follower);
    follower->timer = timer_after(START_MS, on_timer, follower);
}
