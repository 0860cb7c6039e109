/* A connection speaks our own protocol, and carries one call. All that arrives on it is hostile. */
#include "confined/keeper/core/bridge.h"

#include "confined/link/monitor.h"
#include "lib/io/relay.h"

#include <sys/queue.h>

enum {
    CALLERS_MAX = 128,
    REQUEST_MAX = 1024,
    REQUEST_MS = 10000,
    COMMAND_MS = 60 * 60 * 1000,
};

struct caller {
    LIST_ENTRY(caller) link;
    struct mux *mux;
    struct timer *deadline;
    bool has_asked;
    struct channel *channel, *command; /* the caller's and the monitor's, while the command runs */
};

static LIST_HEAD(, caller) callers;
static size_t caller_count;

static void dismiss(void *context)
{
    struct caller *caller = context;
    channel_cancel(caller->command);
    if (caller->channel)
        channel_fail(caller->channel, FAILURE(ERR_UNAVAILABLE, "the host's command was ended"));
    mux_destroy(caller->mux);
    timer_destroy(caller->deadline);
    LIST_REMOVE(caller, link);
    caller_count--;
    free(caller);
}

static void on_closed(void *context, const struct error *why)
{
    dismiss(context);
}

static void on_cancelled(void *context, json_t *result, const struct error *err)
{
    struct caller *caller = context;
    caller->channel = NULL;
    timer_start(caller->deadline, 0);
}

static void on_command_done(void *context, json_t *result, const struct error *err)
{
    struct caller *caller = context;
    caller->command = NULL;
    if (caller->channel)
        channel_answer(TAKE(caller->channel), result, err);
}

static void on_request(void *context, struct channel *channel, json_t *request)
{
    struct caller *caller = context;
    if (caller->has_asked) {
        timer_start(caller->deadline, 0);
        channel_fail(channel, FAILURE(ERR_DENIED, "a connection carries one call"));
        return;
    }
    caller->has_asked = true;
    caller->channel = channel;
    caller->command =
        monitor_call("bridge", RECORD_JSON(monitor_name, .name = json_get_string(request, "op", "")),
                     on_command_done, caller);
    channel_watch(channel, NULL, on_cancelled, caller);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        relay_start(channel_lane(channel, lane), channel_lane(caller->command, lane), NULL, NULL);
    timer_start(caller->deadline, COMMAND_MS);
}

void bridge_serve(struct keeper *keeper, struct stream *connection)
{
    if (caller_count == CALLERS_MAX || keeper_is_stopping(keeper)) {
        stream_abort(connection);
        return;
    }
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.deadline = timer_after(REQUEST_MS, dismiss, caller)};
    caller->mux =
        mux_create(connection, &(struct mux_setup){MUX_CALLEE, REQUEST_MAX, on_request, on_closed, caller});
    LIST_INSERT_HEAD(&callers, caller, link);
    caller_count++;
}

void bridge_close_all(void)
{
    while (!LIST_EMPTY(&callers))
        dismiss(LIST_FIRST(&callers));
}
