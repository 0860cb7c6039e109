/* Requests to a keeper that have one answer: a command's input, signals and sizes, the list, uploads, dials.
 */
#include "host/server/core/commands.h"
#include "host/server/core/transfer.h"
#include "lib/http/confine.h"

enum {
    HELD_MAX = 256 << 20, /* of all the input that waits here for commands to read it */
};

struct call {
    struct exchange *exchange;
    command_answer_fn *answer;
    struct mux *keeper;
    struct channel *channel;
    struct stream *lane;
    struct upload *upload;
    size_t held;
    bool forwards;
};

static size_t all_held;

static void call_destroy(void *context)
{
    struct call *call = context;
    channel_cancel(call->channel);
    stream_abort(call->lane);
    upload_cancel(call->upload);
    mux_destroy(call->keeper);
    all_held -= call->held;
    free(call);
}

static void confine(const struct http_head *request, struct http_head *response)
{
    http_confine_response(response);
}

static void on_answered(void *context, json_t *result, const struct error *err)
{
    struct call *call = context;
    call->channel = NULL;
    call->upload = NULL;
    if (call->forwards && !err)
        transfer_forward(call->exchange, TAKE(call->keeper), TAKE(call->lane), confine);
    else
        call->answer(call->exchange, result, err);
    call_destroy(call);
}

static struct call *call_create(struct exchange *exchange, struct mux *keeper, command_answer_fn *answer)
{
    struct call *call = NEW(struct call);
    *call = (struct call){exchange, answer, keeper};
    exchange_watch(exchange, call_destroy, call);
    return call;
}

void command_call(struct exchange *exchange, struct mux *keeper, json_t *request, command_answer_fn *answer)
{
    struct call *call = call_create(exchange, keeper, answer);
    call->channel = mux_call(keeper, request, COMMAND_CALL_MS, on_answered, call);
}

void command_dial(struct exchange *exchange, struct mux *keeper, json_t *request, command_answer_fn *refuse)
{
    struct call *call = call_create(exchange, keeper, refuse);
    call->forwards = true;
    call->channel = mux_call(keeper, request, COMMAND_CALL_MS, on_answered, call);
    call->lane = channel_lane(call->channel, LANE_MAIN);
}

void command_upload(struct exchange *exchange, struct mux *keeper, json_t *request, int64_t stall_ms,
                    command_answer_fn *answer)
{
    struct call *call = call_create(exchange, keeper, answer);
    call->upload = upload_start(keeper, request, exchange_body(exchange), stall_ms, on_answered, call);
}

/* As on a pipe, input waits while the command leaves it unread: here, for as long as the client stays. */
void command_give(struct exchange *exchange, struct mux *keeper, json_t *request, const struct buf *bytes,
                  command_answer_fn *answer)
{
    struct call *call = call_create(exchange, keeper, answer);
    if (all_held + bytes->length > HELD_MAX) {
        json_decref(request);
        on_answered(
            call, NULL,
            FAILURE(ERR_TOO_LARGE, "%d MiB of input already waits for commands to read it", HELD_MAX >> 20));
        return;
    }
    all_held += call->held = bytes->length;
    channel_watch(call->channel = channel_open(keeper, request), NULL, on_answered, call);
    stream_write(call->lane = channel_lane(call->channel, LANE_MAIN), buf_text(bytes), bytes->length);
    stream_end(call->lane);
}
