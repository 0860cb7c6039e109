/* A ping goes first, since counting what thousands of processes use can make a sound guest late. */
#include "confined/keeper/core/status.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/commands/command.h"
#include "confined/keeper/core/kits.h"
#include "confined/keeper/core/lease.h"
#include "confined/keeper/core/pause.h"
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/services.h"
#include "host/sandbox/store.h"
#include "lib/io/steps.h"
#include "model/protocol/guest.h"

#include <unistd.h>

/* Together they stay below the 1.5 s for which a client waits. */
enum {
    PING_MS = 1000,
    USAGE_MS = 400,
};

struct inquiry {
    struct keeper *keeper;
    struct channel *client;
    struct steps steps;
};

json_t *keeper_describe(struct keeper *keeper)
{
    const char *paused_by = keeper_paused_by(keeper);
    json_t *status =
        site_describe(&keeper->guest.site, !keeper->isolation || !keeper->guest.mux ? "unreachable"
                                           : paused_by                              ? "paused"
                                                                                    : "running");
    const struct error *problem = lifecycle_refusal(&keeper->life, CONDITION_UNREACHABLE);
    if (problem)
        json_object_set_new(status, "detail", json_text(problem->message));
    if (paused_by)
        json_object_set_new(status, "paused_by", json_string(paused_by));
    json_object_update(json_object_get(status, "isolation"), keeper->isolation);
    AUTO_JSON json_t *services = json_object();
    struct sandbox_status part = {.services = services};
    services_describe(&part);
    control_describe(keeper, &part);
    json_object_update_new(status, json_pack("{sO ss so* so* so*}", "services", services, "control",
                                             part.control, "failed", part.failed ? json_true() : NULL,
                                             "shared_control", part.shared_control ? json_true() : NULL,
                                             "detail", part.detail ? json_text(part.detail) : NULL));
    kits_add_status(keeper, status);
    lease_describe(keeper, status);
    json_object_set_new(status, "keeper_pid", json_integer(getpid()));
    if (keeper->gateway)
        json_object_set_new(status, "gateway_port", json_integer(gateway_port(keeper->gateway)));
    if (keeper->saved.expires_ms)
        json_object_set_new(status, "expires", json_integer(keeper->saved.expires_ms / 1000));
    return status;
}

static void on_usage(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct inquiry *inquiry = context;
    RECORD_FROM(guest_usage, usage, result);
    channel_reply(inquiry->client,
                  json_pack("{s:o*}", "usage", result ? record_write(&guest_usage_record, &usage) : NULL));
}

static void ask(struct inquiry *inquiry, const char *op, int64_t milliseconds, channel_done_fn *next)
{
    json_t *request = guest_request(op, json_object());
    steps_await_channel(&inquiry->steps,
                        mux_call(inquiry->keeper->guest.mux, request, milliseconds, NULL, NULL), next);
}

static void on_pong(void *context, json_t *result, const struct error *err)
{
    struct inquiry *inquiry = context;
    if (!err || err->code != ERR_TIMEOUT) {
        ask(inquiry, "usage", USAGE_MS, on_usage);
        return;
    }
    struct error why;
    fail_for_silence(inquiry->keeper, PING_MS, &why);
    channel_reply(inquiry->client,
                  json_pack("{s:s, s:o}", "state", "unreachable", "detail", json_text(why.message)));
    free(inquiry);
}

static void on_client_left(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct inquiry *inquiry = context;
    steps_cancel(&inquiry->steps);
}

void handle_status(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct inquiry *inquiry = NEW(struct inquiry);
    *inquiry = (struct inquiry){keeper, client, {inquiry}};
    channel_watch(client, NULL, on_client_left, inquiry);
    ask(inquiry, "ping", PING_MS, on_pong);
}
