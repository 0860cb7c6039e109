#include "confined/keeper/commands/exchange.h"

#include "confined/keeper/commands/overdue.h"

struct exchange {
    struct keeper *keeper;
    struct channel *client, *guest;
    struct stream *lanes[LANE_COUNT];
    struct head_tail output[LANE_COUNT];
    struct timer *deadline;
    json_t *arguments, *answer;
    exchange_fn *conclude;
    bool is_command;
};

static void destroy(struct exchange *exchange)
{
    channel_cancel(exchange->guest);
    for (int i = 0; i < LANE_COUNT; i++) {
        stream_abort(exchange->lanes[i]);
        head_tail_clear(&exchange->output[i]);
    }
    timer_destroy(exchange->deadline);
    json_decref(exchange->arguments);
    json_decref(exchange->answer);
    free(exchange);
}

static void give_up(struct exchange *exchange, const struct error *err)
{
    struct error why;
    channel_fail(exchange->client, keeper_refusal(exchange->keeper, &why) ? &why : err);
    destroy(exchange);
}

static void conclude(struct exchange *exchange, json_t *answer)
{
    struct error err;
    AUTO_JSON json_t *result = exchange->conclude(exchange->arguments, answer, exchange->output, &err);
    channel_answer(exchange->client, result, result ? NULL : &err);
    destroy(exchange);
}

static void advance(void *context)
{
    struct exchange *exchange = context;
    bool complete = exchange->answer;
    for (int i = 0; i < LANE_COUNT; i++) {
        const char *data;
        size_t length = stream_peek(exchange->lanes[i], &data);
        head_tail_add(&exchange->output[i], data, length);
        stream_consume(exchange->lanes[i], length);
        complete &= stream_ended(exchange->lanes[i]);
    }
    if (!complete)
        return;
    if (stream_error(exchange->lanes[LANE_MAIN]))
        give_up(exchange, stream_error(exchange->lanes[LANE_MAIN]));
    else
        conclude(exchange, exchange->answer);
}

static void on_guest_answered(void *context, json_t *result, const struct error *err)
{
    struct exchange *exchange = context;
    exchange->guest = NULL;
    exchange->answer = json_incref(result);
    if (err)
        give_up(exchange, err);
    else
        advance(exchange);
}

static void on_client_left(void *context, json_t *result, const struct error *err)
{
    destroy(context);
}

static void on_deadline(void *context)
{
    struct exchange *exchange = context;
    if (exchange->is_command) {
        AUTO_JSON json_t *answer = overdue_answer();
        conclude(exchange, answer);
        return;
    }
    struct error err;
    fail(&err, ERR_TIMEOUT, "the sandbox did not finish the work in time");
    give_up(exchange, &err);
}

void exchange_start(struct keeper *keeper, struct channel *client, const struct exchange_plan *plan)
{
    struct exchange *exchange = NEW(struct exchange);
    *exchange = (struct exchange){.keeper = keeper,
                                  .client = client,
                                  .guest = channel_open(keeper->guest.mux, plan->request),
                                  .deadline = timer_new(on_deadline, exchange),
                                  .arguments = json_incref(plan->arguments),
                                  .conclude = plan->conclude,
                                  .is_command = plan->is_command};
    channel_watch(client, NULL, on_client_left, exchange);
    channel_watch(exchange->guest, NULL, on_guest_answered, exchange);
    timer_start(exchange->deadline, plan->timeout_ms);
    for (int i = 0; i < LANE_COUNT; i++) {
        exchange->output[i] = (struct head_tail){plan->head_max, plan->tail_max};
        exchange->lanes[i] = channel_lane(exchange->guest, i);
        stream_watch(exchange->lanes[i], advance, exchange);
    }
    if (plan->input_length > 0)
        stream_write(exchange->lanes[LANE_MAIN], plan->input, plan->input_length);
    stream_end(exchange->lanes[LANE_MAIN]);
}
