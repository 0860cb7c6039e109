/* A ping goes first, since counting what thousands of processes use can make a sound guest late. */
#include "confined/keeper/core/operations.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/commands/command.h"
#include "confined/keeper/core/kits.h"
#include "confined/keeper/core/lease.h"
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/services.h"
#include "confined/link/monitor.h"
#include "lib/io/steps.h"
#include "model/lease.h"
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
    const struct site *site = &keeper->guest.site;
    const struct error *problem = lifecycle_refusal(&keeper->life, CONDITION_UNREACHABLE);
    const char *paused_by = keeper_paused_by(keeper);
    RECORD_FROM(isolation_status, isolation, keeper->isolation);
    AUTO_JSON json_t *services = json_object();
    AUTO_RECORD struct sandbox_status status;
    status_describe(site,
                    !keeper->isolation || !keeper->guest.mux ? "unreachable"
                    : paused_by                              ? "paused"
                                                             : "running",
                    &status);
    if (problem)
        status.detail = problem->message;
    else if (!monitor_is_there())
        status.detail = "its monitor has gone, so secrets, new names and downloads fail; `hutch start` with "
                        "its name brings a new one";
    status.paused_by = paused_by;
    status.isolation = isolation;
    status.services = services;
    status.keeper_pid = getpid();
    status.gateway_port = keeper->gateway ? gateway_port(keeper->gateway) : 0;
    status.expires = keeper->saved.expires_ms / 1000;
    services_describe(&status);
    control_describe(keeper, &status);
    kits_add_status(keeper, &status);
    json_t *json = status_to_json(&status);
    json_object_update_new(json, lease_status(site, lease_end_ms()));
    return json;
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
