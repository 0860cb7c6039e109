/* A ping goes first, since counting what thousands of processes use can make a sound guest late. */
#include "confined/keeper/core/status.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/core/kits.h"
#include "confined/keeper/core/lease.h"
#include "confined/keeper/core/pause.h"
#include "confined/keeper/services/apps.h"
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/service.h"
#include "host/sandbox/store.h"

#include <unistd.h>

/* Together they stay below the 1.5 s for which a client waits. */
enum {
    PING_MS = 1000,
    USAGE_MS = 400,
};

struct inquiry {
    struct keeper *keeper;
    struct channel *client, *guest;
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
    json_object_set_new(status, "services",
                        pause_defers_services() ? services_describe_recorded(keeper) : services_describe());
    apps_describe(status);
    kits_add_status(keeper, status);
    control_describe(keeper, status);
    lease_describe(keeper, status);
    json_object_set_new(status, "keeper_pid", json_integer(getpid()));
    if (keeper->gateway)
        json_object_set_new(status, "gateway_port", json_integer(gateway_port(keeper->gateway)));
    if (keeper->saved.expires_ms)
        json_object_set_new(status, "expires", json_integer(keeper->saved.expires_ms / 1000));
    return status;
}

int status_fail_for_silence(const struct keeper *keeper, int64_t milliseconds, struct error *err)
{
    const char *name = keeper->guest.site.name;
    fail(err, ERR_UNAVAILABLE, "the guest of sandbox \"%s\" did not answer within %.3g s", name,
         (double)milliseconds / 1000);
    return error_hint(err, "`hutch stop %s` ends it and keeps its files; then start it again", name);
}

/* Answers with the status and `more`, which it steals. */
static void finish(struct inquiry *inquiry, json_t *more)
{
    AUTO_JSON json_t *status = keeper_describe(inquiry->keeper);
    json_object_update_new(status, more);
    struct error why;
    channel_answer(inquiry->client, status, keeper_refusal(inquiry->keeper, &why) ? &why : NULL);
    free(inquiry);
}

static void on_usage(void *context, json_t *result, const struct error *err)
{
    static const char *const keys[] = {"memory", "cpu_ms", "pids"};
    AUTO_JSON json_t *usage = json_object();
    FOR_EACH(key, keys)
        json_object_set_new(usage, *key, json_integer(json_get_integer(result, *key, 0)));
    finish(context, json_pack("{s:O*}", "usage", result ? usage : NULL));
}

static void on_pong(void *context, json_t *result, const struct error *err)
{
    struct inquiry *inquiry = context;
    if (err && err->code == ERR_TIMEOUT) {
        struct error why;
        status_fail_for_silence(inquiry->keeper, PING_MS, &why);
        finish(inquiry, json_pack("{s:s, s:o}", "state", "unreachable", "detail", json_text(why.message)));
        return;
    }
    inquiry->guest =
        mux_call(inquiry->keeper->guest.mux, json_pack("{s:s}", "op", "usage"), USAGE_MS, on_usage, inquiry);
}

static void on_client_left(void *context, json_t *result, const struct error *err)
{
    struct inquiry *inquiry = context;
    channel_cancel(inquiry->guest);
    free(inquiry);
}

void handle_status(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct inquiry *inquiry = NEW(struct inquiry);
    *inquiry = (struct inquiry){
        keeper, client,
        mux_call(keeper->guest.mux, json_pack("{s:s}", "op", "ping"), PING_MS, on_pong, inquiry)};
    channel_watch(client, NULL, on_client_left, inquiry);
}
