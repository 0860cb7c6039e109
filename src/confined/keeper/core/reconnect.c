#include "confined/keeper/core/reconnect.h"

#include "confined/keeper/core/lease.h"
#include "confined/keeper/core/monitor_client.h"
#include "confined/keeper/core/privileges.h"
#include "host/placement/remote.h"
#include "host/sandbox/store.h"
#include "inside/remote/remote_end.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PROBE_MS = 20000,
    BACKOFF_MIN_MS = 250,
    BACKOFF_MAX_MS = 15000,
    STREAM_MS = 30000,
    PREAMBLE_MAX = 1 << 20,
    HEARTBEAT_MS = 10000,
    SILENCE_MS = 20000,
    FAREWELL_MS = 100,
    CANCEL_MS = 2000,
};

/* Small enough for one write to a pipe. */
struct outcome {
    enum fate fate;
    bool launched;
    struct error why;
};

static struct {
    pid_t attempt;
    int outcome_fd;
    struct watch *watch;
    struct timer *timer;   /* for the next attempt, the stream's beginning, or the next heartbeat */
    struct stream *stream; /* until REMOTE_END_MARK has come */
    size_t mark_seen;
    void (*ready)(struct keeper *keeper, struct stream *stream);
    struct stream_tally tally;
    uint64_t consumed_at_beat;
    int64_t backoff_ms;
    bool has_problem, is_established;
    struct error problem;
} reach = {.outcome_fd = -1};

int reconnect_main(const char *name, const char *goal)
{
    AUTO_SITE struct site site = SITE_INIT;
    struct outcome outcome = {FATE_STOPPED};
    process_end_runs_on_term();
    if (site_open(&site, name, false, &outcome.why) == 0 && site_load(&site, &outcome.why) == 0) {
        fail(&outcome.why, ERR_UNAVAILABLE, "sandbox \"%s\" has stopped", name);
        if (!streq(goal, "replace") && site_placement(&site, &outcome.why)->is_running(&site))
            outcome.fate = remote_probe(&site, PROBE_MS, &outcome.why);
        outcome.launched =
            outcome.fate == FATE_STOPPED && !streq(goal, "attach") && remote_launch(&site, &outcome.why) == 0;
    }
    return write_all(STDOUT_FILENO, &outcome, sizeof(outcome)) < 0;
}

const struct error *reconnect_problem(void)
{
    return reach.has_problem ? &reach.problem : NULL;
}

static void end_attempt(void)
{
    watch_destroy(TAKE(reach.watch));
    close_fd(&reach.outcome_fd);
    /* It takes its ssh or kubectl along, which could otherwise make a sandbox after we have removed it. */
    if (reach.attempt > 0) {
        kill(reach.attempt, SIGTERM);
        if (process_wait(reach.attempt, "the attempt", CANCEL_MS, NULL, &(struct error){0}) < 0)
            process_kill(reach.attempt);
    }
    reach.attempt = 0;
}

void reconnect_cancel(void)
{
    end_attempt();
    stream_abort(TAKE(reach.stream));
    timer_destroy(TAKE(reach.timer));
}

static void after(struct keeper *keeper, int64_t milliseconds, loop_fn *fn)
{
    timer_destroy(reach.timer);
    reach.timer = timer_new(fn, keeper);
    timer_start(reach.timer, milliseconds);
}

static void attempt(void *context);

static void try_later(struct keeper *keeper, const struct error *why)
{
    if (!reach.has_problem)
        log_line("%s", why->message);
    reach.problem = *why;
    reach.has_problem = true;
    error_hint(&reach.problem, "Hutch keeps trying, and work inside goes on; see `hutch status %s`",
               keeper->guest.site.name);
    reach.backoff_ms = MIN(MAX(2 * reach.backoff_ms, BACKOFF_MIN_MS), BACKOFF_MAX_MS);
    after(keeper, reach.backoff_ms, attempt);
    keeper_refuse_clients(keeper);
}

static void on_outcome(void *context)
{
    struct keeper *keeper = context;
    struct outcome outcome;
    if (read(reach.outcome_fd, &outcome, sizeof(outcome)) != sizeof(outcome)) {
        outcome = (struct outcome){FATE_UNREACHABLE};
        fail(&outcome.why, ERR_INTERNAL, "the attempt to reach sandbox \"%s\" crashed",
             keeper->guest.site.name);
    }
    end_attempt();
    if (outcome.launched)
        keeper_forget_runtime(keeper);
    if (outcome.launched || outcome.fate == FATE_RUNNING)
        keeper_attach(keeper);
    else if (outcome.fate == FATE_UNREACHABLE)
        try_later(keeper, &outcome.why);
    else
        keeper_fail(keeper, &outcome.why);
}

/* Only the start that a user asked for launches: doing so later would hide that everything inside was lost.
 */
static void attempt(void *context)
{
    struct keeper *keeper = context;
    struct error err;
    int ends[2] = {-1, -1};
    AUTO_FREE char *program = install_path("libexec/hutch/hutch-keeper");
    const char *goal = keeper->respawned || reach.has_problem       ? "attach"
                       : json_get_bool(keeper->runtime, "stopping") ? "replace"
                                                                    : "launch";
    const struct process process = {ARGV(program, RECONNECT_ARGUMENT, keeper->guest.site.name, goal)};
    reach.attempt = pipe2(ends, O_CLOEXEC) < 0
                        ? fail_errno(&err, "cannot create a pipe")
                        : process_start(&process, (int[]){-1, ends[1], STDERR_FILENO}, &err);
    close_fd(&ends[1]);
    reach.outcome_fd = ends[0];
    if (reach.attempt > 0) {
        reach.watch = watch_readable(reach.outcome_fd, on_outcome, keeper);
    } else {
        end_attempt();
        try_later(keeper, &err);
    }
}

void reconnect_begin(struct keeper *keeper)
{
    /* A stop or a --ttl that never got through is carried out by the next start, which begins afresh. */
    if (!keeper->respawned &&
        json_get_integer(keeper->runtime, "expires_ms", INT64_MAX) <= loop_wall_clock()) {
        json_object_del(keeper->runtime, "expires_ms");
        json_object_set_new(keeper->runtime, "stopping", json_true());
    }
    attempt(keeper);
}

static void on_no_stream(void *context)
{
    struct error why;
    fail(&why, ERR_UNAVAILABLE, "nothing came from the guest");
    reconnect_cancel();
    reconnect_lost(context, &why);
}

static void on_preamble(void *context)
{
    const char *data;
    size_t length = stream_peek(reach.stream, &data), used = 0;
    for (; used < length && REMOTE_END_MARK[reach.mark_seen]; used++)
        reach.mark_seen = data[used] == REMOTE_END_MARK[reach.mark_seen]
                              ? reach.mark_seen + 1
                              : (size_t)(data[used] == REMOTE_END_MARK[0]);
    stream_consume(reach.stream, used);
    if (!REMOTE_END_MARK[reach.mark_seen]) {
        timer_destroy(TAKE(reach.timer));
        reach.ready(context, TAKE(reach.stream));
    } else if (stream_ending(reach.stream) || reach.tally.consumed > PREAMBLE_MAX) {
        on_no_stream(context);
    }
}

void reconnect_await_stream(struct keeper *keeper, struct stream *stream,
                            void (*ready)(struct keeper *keeper, struct stream *stream))
{
    privileges_confine_keeper(&keeper->guest.site);
    reach.has_problem = false; /* callers now wait for the greeting */
    reach.stream = stream;
    reach.ready = ready;
    stream_count(stream, &reach.tally);
    stream_watch(stream, on_preamble, keeper);
    after(keeper, STREAM_MS, on_no_stream);
}

/* When the guest should end by itself, if it hears no more from us; or 0 for never. */
static int64_t patience_ms(const struct keeper *keeper)
{
    int64_t limit = INT64_MAX, lease_ms = lease_left_ms(keeper);
    if ((keeper->leased || json_object_get(keeper->guest.site.config, "lease_ms")) && lease_ms >= 0)
        limit = MAX(lease_ms, REMOTE_END_ABANDONED_MS);
    json_t *expires = json_object_get(keeper->runtime, "expires_ms");
    if (expires)
        limit = MIN(limit, MAX(json_integer_value(expires) - loop_wall_clock(), 1));
    return limit == INT64_MAX ? 0 : limit;
}

static void beat(void *context);

static void on_heartbeat(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    if (keeper->stopping || keeper->cut_off)
        return;
    /* On a slow link, the answer may just be queued behind data. */
    if (err && err->code == ERR_TIMEOUT && reach.tally.consumed == reach.consumed_at_beat)
        reconnect_lost(keeper, err);
    else
        after(keeper, HEARTBEAT_MS, beat);
}

/* A link can die without closing. */
static void beat(void *context)
{
    struct keeper *keeper = context;
    reach.consumed_at_beat = reach.tally.consumed;
    mux_call(keeper->guest.mux,
             json_pack("{s:s, s:I}", "op", "ping", "end_ms", (json_int_t)patience_ms(keeper)), SILENCE_MS,
             on_heartbeat, keeper);
}

void reconnect_established(struct keeper *keeper)
{
    reach.is_established = true;
    beat(keeper);
}

static void make_way(void *context)
{
    exit(RECONNECT_EXIT_AGAIN);
}

void reconnect_lost(struct keeper *keeper, const struct error *why)
{
    const struct site *site = &keeper->guest.site;
    struct error err = *why;
    mux_destroy(TAKE(keeper->guest.mux));
    remote_hang_up();
    if (keeper->stopping || keeper->cut_off)
        return;
    keeper->cut_off = true;
    enum fate fate = monitor_probe(site, &err);
    /* A guest that is there but cannot be talked to would have us go round for ever. */
    if (fate == FATE_RUNNING && !reach.is_established && !keeper->respawned) {
        err = *why;
        error_prefix(&err, "the stream to sandbox \"%s\" does not work", site->name);
        error_hint(&err, "the command that reaches it must pass bytes on unchanged");
        fate = FATE_STOPPED;
    }
    if (fate == FATE_STOPPED || fate == FATE_GONE) {
        keeper->cut_off = false;
        keeper_fail(keeper, &err);
        return;
    }
    if (fate == FATE_RUNNING)
        fail(&err, ERR_UNAVAILABLE, "the connection to sandbox \"%s\" was lost", site->name);
    error_hint(&err, "work inside goes on, and Hutch is reconnecting: see `hutch status %s`", site->name);
    log_line("%s", err.message);
    keeper->failure = err;
    after(keeper, FAREWELL_MS, make_way);
}
