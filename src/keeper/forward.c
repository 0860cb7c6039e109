/* Calls that the keeper only passes between a client and the guest. */
#include "io/relay.h"
#include "keeper/keeper.h"

struct forward {
    struct keeper *keeper;
    struct channel *client, *guest;
};

static void on_client_message(void *context, json_t *message)
{
    struct forward *forward = context;
    channel_send(forward->guest, json_incref(message));
}

static void on_guest_message(void *context, json_t *message)
{
    struct forward *forward = context;
    /* Messages have no flow control, so a guest could otherwise fill our memory behind a slow client. */
    if (!channel_congested(forward->client))
        channel_send(forward->client, json_incref(message));
}

static void on_client_left(void *context, json_t *result, const struct error *err)
{
    struct forward *forward = context;
    channel_cancel(forward->guest);
    free(forward);
}

static void on_guest_answered(void *context, json_t *result, const struct error *err)
{
    struct forward *forward = context;
    struct error why;
    if (err && keeper_refusal(forward->keeper, &why))
        err = &why;
    channel_answer(forward->client, result, err);
    free(forward);
}

void keeper_forward(struct keeper *keeper, struct channel *client, json_t *request)
{
    struct forward *forward = NEW(struct forward);
    *forward = (struct forward){keeper, client, channel_open(keeper->guest.mux, request)};
    channel_watch(client, on_client_message, on_client_left, forward);
    channel_watch(forward->guest, on_guest_message, on_guest_answered, forward);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        relay_start(channel_lane(client, lane), channel_lane(forward->guest, lane), NULL, NULL);
}
