#include "confined/keeper/core/reconnect.h"

#include "confined/keeper/core/lease.h"
#include "confined/link/monitor.h"
#include "lib/base/log.h"
#include "model/protocol/guest.h"
#include "model/protocol/remote.h"

#include <sys/param.h>

enum {
    BACKOFF_MIN_MS = 250,
    BACKOFF_MAX_MS = 15000,
    STREAM_MS = 30000,
    PREAMBLE_MAX = 1 << 20,
    HEARTBEAT_MS = 10000,
    SILENCE_MS = 20000,
};

static struct {
    struct channel *call;  /* to the monitor */
    struct timer *timer;   /* for the next attempt, the stream's beginning, or the next heartbeat */
    struct stream *stream; /* until REMOTE_END_MARK has come */
    size_t mark_seen;
    void (*launched)(struct keeper *keeper);
    void (*ready)(struct keeper *keeper, struct stream *stream);
    json_t *isolation;
    struct stream_tally tally;
    uint64_t consumed_at_beat;
    int64_t backoff_ms;
    bool is_established;
    struct error loss; /* why the stream ended */
} remote;

void reconnect_cancel(void)
{
    channel_cancel(TAKE(remote.call));
    stream_abort(TAKE(remote.stream));
    timer_destroy(TAKE(remote.timer));
}

json_t *reconnect_isolation(void)
{
    return remote.isolation;
}

static void after(struct keeper *keeper, int64_t milliseconds, loop_fn *fn)
{
    timer_destroy(remote.timer);
    remote.timer = timer_after(milliseconds, fn, keeper);
}

static void on_no_stream(void *context)
{
    reconnect_lost(context, FAILURE(ERR_UNAVAILABLE, "nothing came from the guest"));
}

static void on_preamble(void *context)
{
    const char *data;
    size_t length = stream_peek(remote.stream, &data), used = 0;
    for (; used < length && REMOTE_END_MARK[remote.mark_seen]; used++)
        remote.mark_seen = data[used] == REMOTE_END_MARK[remote.mark_seen]
                               ? remote.mark_seen + 1
                               : (size_t)(data[used] == REMOTE_END_MARK[0]);
    stream_consume(remote.stream, used);
    if (!REMOTE_END_MARK[remote.mark_seen]) {
        timer_destroy(TAKE(remote.timer));
        remote.ready(context, TAKE(remote.stream));
    } else if (stream_ending(remote.stream) || remote.tally.consumed > PREAMBLE_MAX) {
        on_no_stream(context);
    }
}

static void on_attached(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    struct error why;
    int fd = err ? -1 : monitor_take_fd(result, &why);
    remote.call = NULL;
    if (fd < 0) {
        keeper_fail(keeper, err ?: &why);
        return;
    }
    lifecycle_clear(&keeper->life, CONDITION_UNREACHABLE); /* callers now wait for the greeting */
    remote.isolation = json_incref(json_object_get(result, "isolation"));
    remote.stream = stream_from_fd(fd);
    stream_count(remote.stream, &remote.tally);
    stream_watch(remote.stream, on_preamble, keeper);
    after(keeper, STREAM_MS, on_no_stream);
}

static void ask_after_guest(struct keeper *keeper, const char *goal, channel_done_fn *done)
{
    remote.call = monitor_call("reach", RECORD_JSON(monitor_reach, .goal = goal), done, keeper);
}

/* A guest that was just launched counts as running. */
static enum fate take_fate(json_t *result, const struct error *err, bool *launched, struct error *why)
{
    RECORD_FROM(monitor_fate, answer, result);
    remote.call = NULL;
    *launched = answer.launched;
    if (err)
        *why = *err;
    else
        error_from_json(why, answer.why);
    return err ? FATE_UNREACHABLE : answer.launched ? FATE_RUNNING : (enum fate)answer.fate;
}

static channel_done_fn on_reached;

static void try_again(void *context)
{
    ask_after_guest(context, "attach", on_reached);
}

static void try_later(struct keeper *keeper, struct error *why)
{
    if (!lifecycle_refusal(&keeper->life, CONDITION_UNREACHABLE))
        log_line("%s", why->message);
    error_hint(why, "Hutch keeps trying, and work inside goes on; see `hutch status %s`",
               keeper->guest.site.name);
    lifecycle_set(&keeper->life, CONDITION_UNREACHABLE, why);
    remote.backoff_ms = MIN(MAX(2 * remote.backoff_ms, BACKOFF_MIN_MS), BACKOFF_MAX_MS);
    after(keeper, remote.backoff_ms, try_again);
}

static void on_reached(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    struct error why;
    bool launched;
    enum fate fate = take_fate(result, err, &launched, &why);
    if (launched)
        remote.launched(keeper);
    if (fate == FATE_RUNNING)
        remote.call = monitor_call("attach", NULL, on_attached, keeper);
    else if (fate == FATE_UNREACHABLE && monitor_is_there())
        try_later(keeper, &why);
    else
        keeper_fail(keeper, &why);
}

/* Only the start that a user asked for launches: doing so later would hide that everything inside was lost.
 */
void reconnect_begin(struct keeper *keeper, void (*launched)(struct keeper *keeper),
                     void (*ready)(struct keeper *keeper, struct stream *stream))
{
    struct runtime *saved = &keeper->saved;
    bool is_first = !monitor_startup()->respawned;
    remote.launched = launched;
    remote.ready = ready;
    /* A stop or a --ttl that never got through is carried out by the next start, which begins afresh. */
    if (is_first && saved->expires_ms && saved->expires_ms <= loop_wall_clock()) {
        saved->expires_ms = 0;
        saved->stopping = true;
    }
    ask_after_guest(keeper, !is_first ? "attach" : saved->stopping ? "replace" : "launch", on_reached);
}

/* When the guest should end by itself, if it hears no more from us; or 0 for never. */
static int64_t patience_ms(const struct keeper *keeper)
{
    int64_t limit = INT64_MAX, lease_ms = lease_left_ms(keeper);
    if ((monitor_startup()->leased || keeper->guest.site.settings->lease_ms) && lease_ms >= 0)
        limit = MAX(lease_ms, REMOTE_END_ABANDONED_MS);
    if (keeper->saved.expires_ms)
        limit = MIN(limit, MAX(keeper->saved.expires_ms - loop_wall_clock(), 1));
    return limit == INT64_MAX ? 0 : limit;
}

static void beat(void *context);

static void on_heartbeat(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    if (keeper_is_stopping(keeper) || keeper->cut_off)
        return;
    /* On a slow link, the answer may just be queued behind data. */
    if (err && err->code == ERR_TIMEOUT && remote.tally.consumed == remote.consumed_at_beat)
        reconnect_lost(keeper, err);
    else
        after(keeper, HEARTBEAT_MS, beat);
}

/* A link can die without closing. */
static void beat(void *context)
{
    struct keeper *keeper = context;
    remote.consumed_at_beat = remote.tally.consumed;
    mux_call(keeper->guest.mux, GUEST_REQUEST(ping, .end_ms = patience_ms(keeper)), SILENCE_MS, on_heartbeat,
             keeper);
}

void reconnect_established(struct keeper *keeper)
{
    remote.is_established = true;
    beat(keeper);
}

static void on_checked(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    const char *name = keeper->guest.site.name;
    struct error why;
    enum fate fate = take_fate(result, err, &(bool){0}, &why);
    /* A guest that is there but cannot be talked to would have us go round for ever. */
    if (fate == FATE_RUNNING && !remote.is_established && !monitor_startup()->respawned) {
        why = remote.loss;
        error_prefix(&why, "the stream to sandbox \"%s\" does not work", name);
        error_hint(&why, "the command that reaches it must pass bytes on unchanged");
        fate = FATE_STOPPED;
    }
    if (fate == FATE_STOPPED || fate == FATE_GONE) {
        keeper->cut_off = false;
        keeper_fail(keeper, &why);
        return;
    }
    if (fate == FATE_RUNNING)
        fail(&why, ERR_UNAVAILABLE, "the connection to sandbox \"%s\" was lost", name);
    error_hint(&why, "work inside goes on, and Hutch is reconnecting: see `hutch status %s`", name);
    log_line("%s", why.message);
    lifecycle_set(&keeper->life, CONDITION_UNREACHABLE, &why);
}

/* New requests wait for the check, which tells them why there is no guest. */
void reconnect_lost(struct keeper *keeper, const struct error *why)
{
    bool is_news = !keeper_is_stopping(keeper) && !keeper->cut_off;
    if (is_news)
        remote.loss = *why;
    mux_destroy(TAKE(keeper->guest.mux));
    if (!is_news)
        return;
    keeper->cut_off = true;
    reconnect_cancel();
    lifecycle_hold(&keeper->life, PHASE_CONNECTED);
    ask_after_guest(keeper, "check", on_checked);
}
