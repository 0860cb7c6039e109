/* Answering a client from one request to the guest, whose input and output travel on the lanes. */
#pragma once

#include "confined/keeper/commands/head_tail.h"
#include "confined/keeper/core/keeper.h"

/* Makes the client's result, or returns NULL and fills `err`. `answer` and `output` are hostile. */
typedef json_t *exchange_fn(const json_t *arguments, json_t *answer,
                            const struct head_tail output[LANE_COUNT], struct error *err);

struct exchange_plan {
    json_t *request;   /* stolen */
    json_t *arguments; /* borrowed, for `conclude` */
    const char *input;
    size_t input_length;
    size_t head_max, tail_max; /* how much of each lane to keep */
    int64_t timeout_ms;
    bool is_command;       /* past that time it has timed out, which is a result and not a failure */
    exchange_fn *conclude; /* called once the answer is in and the lanes have ended */
};

/* Takes over `client`. If that cancels, so is the request. */
void exchange_start(struct keeper *keeper, struct channel *client, const struct exchange_plan *plan);
