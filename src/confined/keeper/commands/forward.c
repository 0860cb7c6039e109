/* Calls that the keeper only passes between a client and the guest, unless the guest goes silent. */
#include "confined/keeper/commands/overdue.h"
#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/status.h"
#include "lib/base/text.h"
#include "lib/io/relay.h"

enum {
    FIRST_CHECK_MS = 2000,
    SILENCE_MS = 10000,
};

struct forward {
    struct keeper *keeper;
    struct channel *client, *guest, *ping;
    struct timer *first_check;
    struct overdue *overdue;
    struct relay *relays[LANE_COUNT]; /* NULL once finished, as is the lane of the guest's that each owns */
    struct stream *lanes[LANE_COUNT];
    struct lane_end {
        struct forward *forward;
        int lane;
    } ends[LANE_COUNT];
};

/* The relays may outlast the answer. */
static void collect(struct forward *forward)
{
    if (!forward->client && !forward->relays[LANE_MAIN] && !forward->relays[LANE_STDERR])
        free(forward);
}

static void on_relay_done(void *context, uint64_t sent, uint64_t received)
{
    const struct lane_end *end = context;
    end->forward->relays[end->lane] = NULL;
    end->forward->lanes[end->lane] = NULL;
    collect(end->forward);
}

static void finish(struct forward *forward)
{
    channel_cancel(forward->guest);
    channel_cancel(forward->ping);
    timer_destroy(forward->first_check);
    overdue_destroy(forward->overdue);
    forward->client = NULL;
    collect(forward);
}

static void answer_in_its_place(struct forward *forward, json_t *result, const struct error *err)
{
    channel_answer(forward->client, result, err);
    channel_cancel(
        TAKE(forward->guest)); /* before the lanes break, so that a guest that wakes ends the work */
    FOR_EACH(relay, forward->relays)
        relay_cancel(TAKE(*relay));
    finish(forward);
}

static void on_overdue(void *context)
{
    AUTO_JSON json_t *result = overdue_answer();
    answer_in_its_place(context, result, NULL);
}

static void on_pong(void *context, json_t *result, const struct error *err)
{
    struct forward *forward = context;
    forward->ping = NULL;
    if (!err || err->code != ERR_TIMEOUT)
        return;
    struct error why;
    status_fail_for_silence(forward->keeper, SILENCE_MS, &why);
    answer_in_its_place(forward, NULL, &why);
}

/* A call may be silent for ever, but a guest may not. A remote one has reach.c to watch it. */
static void check_guest(void *context)
{
    struct forward *forward = context;
    if (!forward->ping && !forward->keeper->guest.placement->transport)
        forward->ping = mux_call(forward->keeper->guest.mux, json_pack("{s:s}", "op", "ping"), SILENCE_MS,
                                 on_pong, forward);
}

static void on_client_message(void *context, json_t *message)
{
    struct forward *forward = context;
    channel_send(forward->guest, json_incref(message));
    if (json_object_get(message, "signal"))
        check_guest(forward);
}

/* The only one announces a command. Once that has begun, it outlasts a guest that stalls. */
static void on_guest_message(void *context, json_t *message)
{
    struct forward *forward = context;
    timer_stop(forward->first_check);
    channel_cancel(TAKE(forward->ping));
}

static void on_client_left(void *context, json_t *result, const struct error *err)
{
    finish(context);
}

static void on_guest_answered(void *context, json_t *result, const struct error *err)
{
    struct forward *forward = context;
    struct error why;
    forward->guest = NULL;
    if (err && keeper_refusal(forward->keeper, &why))
        err = &why;
    channel_answer(forward->client, result, err);
    finish(forward);
}

void keeper_forward(struct keeper *keeper, struct channel *client, json_t *request)
{
    struct forward *forward = NEW(struct forward);
    *forward = (struct forward){.keeper = keeper,
                                .client = client,
                                .first_check = timer_new(check_guest, forward),
                                .overdue = overdue_watch(request, forward->lanes, on_overdue, forward)};
    if (!forward->overdue)
        timer_start(forward->first_check, FIRST_CHECK_MS);
    if (streq(json_get_string(request, "op", ""), "exec"))
        json_object_set_new(request, "announce", json_true());
    forward->guest = channel_open(keeper->guest.mux, request);
    channel_watch(client, on_client_message, on_client_left, forward);
    channel_watch(forward->guest, on_guest_message, on_guest_answered, forward);
    for (int lane = 0; lane < LANE_COUNT; lane++) {
        forward->ends[lane] = (struct lane_end){forward, lane};
        forward->lanes[lane] = channel_lane(forward->guest, lane);
        forward->relays[lane] = relay_start(channel_lane(client, lane), forward->lanes[lane], on_relay_done,
                                            &forward->ends[lane]);
    }
}
