#include "server/commands.h"

#include "base/base64.h"
#include "io/relay.h"

#include <sys/param.h>

enum {
    START_MS = 10 * 60 * 1000, /* a start waits for the sandbox's kits */
    UNREAD_MS = 10 * 60 * 1000,
    PIECE_MAX = 48 << 10,
    HELD_MAX = 256 << 20, /* of all the input that waits here for commands to read it */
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
    follower->timer = timer_new(on_timer, follower);
    timer_start(follower->timer, START_MS);
}

struct call {
    struct exchange *exchange;
    command_answer_fn *answer;
    struct mux *keeper;
    struct channel *channel;
    struct stream *input, *lane;
    size_t held;
};

static size_t all_held;

static void call_destroy(void *context)
{
    struct call *call = context;
    channel_cancel(call->channel);
    stream_abort(call->input);
    stream_abort(call->lane);
    mux_destroy(call->keeper);
    all_held -= call->held;
    free(call);
}

static void on_answered(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    call->channel = NULL;
    struct error unread;
    if (call->input && err && err->code == ERR_TIMEOUT) {
        fail(&unread, ERR_TIMEOUT, "the command read none of its input for %d s", UNREAD_MS / 1000);
        err = &unread;
    }
    call->answer(call->exchange, result, err);
    call_destroy(call);
}

static void pass_input(void *context)
{
    struct call *call = context;
    if (stream_move(call->input, call->lane) > 0)
        channel_deadline(call->channel, UNREAD_MS);
    if (stream_ended(call->input) && stream_error(call->input)) {
        struct error err;
        fail(&err, ERR_INVALID_ARGUMENT, "the request's body was cut short");
        call->answer(call->exchange, NULL, &err);
        call_destroy(call);
    } else if (stream_ended(call->input)) {
        stream_end(call->lane);
    }
}

static struct call *call_open(struct exchange *exchange, struct mux *keeper, json_t *request,
                              command_answer_fn *answer)
{
    struct call *call = NEW(struct call);
    *call = (struct call){exchange, answer, keeper, channel_open(keeper, request)};
    exchange_watch(exchange, call_destroy, call);
    channel_watch(call->channel, NULL, on_answered, call);
    return call;
}

void command_call(struct exchange *exchange, struct mux *keeper, json_t *request, command_answer_fn *answer)
{
    channel_deadline(call_open(exchange, keeper, request, answer)->channel, COMMAND_CALL_MS);
}

/*
 * As on a pipe, input waits while the command leaves it unread. A client's hanging up cannot be seen behind
 * a body that we have not read, so that wait has a deadline.
 */
void command_give(struct exchange *exchange, struct mux *keeper, json_t *request, const struct buf *bytes,
                  command_answer_fn *answer)
{
    struct call *call = call_open(exchange, keeper, request, answer);
    call->lane = channel_lane(call->channel, LANE_MAIN);
    if (!bytes) {
        call->input = exchange_body(exchange);
        stream_watch(call->lane, pass_input, call);
        stream_watch(call->input, pass_input, call);
    } else if (all_held + bytes->length > HELD_MAX) {
        struct error err;
        fail(&err, ERR_TOO_LARGE, "%d MiB of input already waits for commands to read it", HELD_MAX >> 20);
        answer(exchange, NULL, &err);
        call_destroy(call);
    } else {
        call->held = bytes->length;
        all_held += call->held;
        stream_write(call->lane, buf_text(bytes), bytes->length);
        stream_end(call->lane);
    }
}
