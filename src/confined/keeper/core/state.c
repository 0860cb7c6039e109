/* What all of the keeper's parts may call: the events that end its life, and its stored state. */
#include "confined/keeper/core/keeper.h"
#include "lib/base/log.h"

enum {
    SAVE_MS = 5000
};

static struct timer *expiry;

void keeper_stop_for(struct keeper *keeper, const struct error *why, bool lets_go)
{
    if (keeper_is_stopping(keeper))
        return;
    keeper->let_go = lets_go;
    keeper->cut_off = false;
    /* For a successor, which finishes the stop, and for a refused start, which must not undo the creation. */
    if (!lets_go && !lifecycle_refusal(&keeper->life, CONDITION_FAILED)) {
        keeper->saved.stopping = true;
        keeper_save(keeper);
    }
    struct error stopped;
    fail(&stopped, ERR_UNAVAILABLE, "sandbox \"%s\" was stopped", keeper->guest.site.name);
    error_hint(&stopped, "hutch start %s", keeper->guest.site.name);
    lifecycle_set(&keeper->life, CONDITION_STOPPING, why ?: &stopped);
}

void keeper_stop(struct keeper *keeper)
{
    keeper_stop_for(keeper, NULL, false);
}

void keeper_fail(struct keeper *keeper, const struct error *why)
{
    if (keeper_is_stopping(keeper) || keeper->cut_off)
        return;
    log_line("%s", why->message);
    lifecycle_set(&keeper->life, CONDITION_FAILED, why);
    keeper_stop_for(keeper, why, false);
}

bool keeper_is_stopping(const struct keeper *keeper)
{
    return lifecycle_refusal(&keeper->life, CONDITION_STOPPING);
}

bool keeper_refusal(const struct keeper *keeper, struct error *why)
{
    const struct error *refusal = lifecycle_refusal(&keeper->life, CONDITIONS_NO_GUEST);
    if (refusal)
        *why = *refusal;
    return refusal;
}

const char *keeper_paused_by(const struct keeper *keeper)
{
    return keeper->saved.paused_by;
}

static void on_saved(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    if (err)
        log_line("the monitor did not store " STORED_RUNTIME ": %s", err->message);
    if (--keeper->saves_due == 0)
        lifecycle_announce(&keeper->life);
}

void keeper_save(struct keeper *keeper)
{
    if (keeper->cut_off)
        return;
    AUTO_JSON json_t *stored = record_write(&runtime_record, &keeper->saved);
    keeper->saves_due++;
    channel_deadline(monitor_store(STORED_RUNTIME, json_deep_copy(stored), false, on_saved, keeper), SAVE_MS);
}

void keeper_take_runtime(struct keeper *keeper, const json_t *stored)
{
    AUTO_JSON json_t *all = json_pack("{s:i, s:{}}", "version", RUNTIME_VERSION, "services");
    json_object_update_new(all, json_deep_copy(stored));
    record_clear(&keeper->saved);
    record_read(&runtime_record, all, &keeper->saved, NULL);
}

struct channel *keeper_submit(struct keeper *keeper, json_t *request, int64_t milliseconds,
                              channel_done_fn *done, void *context)
{
    return mux_call(keeper->self, request, milliseconds, done, context);
}

static void on_expired(void *context)
{
    struct keeper *keeper = context;
    keeper_stop_for(
        keeper, FAILURE(ERR_TIMEOUT, "sandbox \"%s\" has reached its --ttl", keeper->guest.site.name), false);
}

void keeper_start_expiry(struct keeper *keeper)
{
    int64_t ttl = keeper->guest.site.settings->ttl_ms, now = loop_wall_clock();
    timer_destroy(TAKE(expiry));
    if (ttl == 0)
        return;
    keeper->saved.expires_ms = keeper->saved.expires_ms ?: now + ttl;
    keeper_save(keeper);
    expiry = timer_after(keeper->saved.expires_ms - now, on_expired, keeper);
}

void keeper_restart_expiry(struct keeper *keeper)
{
    keeper->saved.expires_ms = 0;
    keeper_start_expiry(keeper);
}
