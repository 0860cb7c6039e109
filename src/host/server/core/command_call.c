/* Requests about a command that have one answer: input, signals, sizes and the list. */
#include "host/server/core/commands.h"
#include "lib/io/relay.h"

enum {
    UNREAD_MS = 10 * 60 * 1000,
    HELD_MAX = 256 << 20, /* of all the input that waits here for commands to read it */
};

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
