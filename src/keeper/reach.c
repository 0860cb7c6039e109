#include "keeper/reach.h"

#include "api/store.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "placement/remote.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PROBE_MS = 20000,
    LAST_PROBE_MS = 4000, /* callers wait for this one, to learn why their calls ended */
    BACKOFF_MIN_MS = 250,
    BACKOFF_MAX_MS = 15000,
    HEARTBEAT_MS = 15000,
    SILENCE_MS = 30000,
    FAREWELL_MS = 100,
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
    struct timer *timer; /* for the next attempt, or the next heartbeat */
    int64_t backoff_ms;
    bool has_problem, is_established;
    struct error problem;
} reach = {.outcome_fd = -1};

int reach_main(const char *name, bool may_launch)
{
    AUTO_SITE struct site site = SITE_INIT;
    struct outcome outcome = {FATE_STOPPED};
    if (site_open(&site, name, false, &outcome.why) == 0 && site_load(&site, &outcome.why) == 0) {
        fail(&outcome.why, ERR_UNAVAILABLE, "sandbox \"%s\" has stopped", name);
        if (site_placement(&site, &outcome.why)->is_running(&site))
            outcome.fate = remote_probe(&site, PROBE_MS, &outcome.why);
        outcome.launched =
            outcome.fate == FATE_STOPPED && may_launch && remote_launch(&site, &outcome.why) == 0;
    }
    return write_all(STDOUT_FILENO, &outcome, sizeof(outcome)) < 0;
}

const struct error *reach_problem(void)
{
    return reach.has_problem ? &reach.problem : NULL;
}

static void end_attempt(void)
{
    watch_destroy(TAKE(reach.watch));
    close_fd(&reach.outcome_fd);
    if (reach.attempt > 0)
        process_kill(reach.attempt);
    reach.attempt = 0;
}

void reach_cancel(void)
{
    end_attempt();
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
    error_hint(&reach.problem, "Hutch keeps trying, and work inside goes on; to give up: hutch rm --force %s",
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
    const char *goal = keeper->respawned || reach.has_problem ? "attach" : "launch";
    const struct process process = {ARGV(program, REACH_ARGUMENT, keeper->guest.site.name, goal)};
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

void reach_begin(struct keeper *keeper)
{
    attempt(keeper);
}

static void beat(void *context);

static void on_heartbeat(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    if (keeper->stopping || keeper->cut_off)
        return;
    if (err && err->code == ERR_TIMEOUT)
        reach_lost(keeper, err);
    else
        after(keeper, HEARTBEAT_MS, beat);
}

/* A link can die without closing. */
static void beat(void *context)
{
    struct keeper *keeper = context;
    mux_call(keeper->guest.mux, json_pack("{s:s}", "op", "ping"), SILENCE_MS, on_heartbeat, keeper);
}

void reach_established(struct keeper *keeper)
{
    reach.has_problem = false;
    reach.is_established = true;
    after(keeper, HEARTBEAT_MS, beat);
}

static void make_way(void *context)
{
    exit(REACH_EXIT_AGAIN);
}

void reach_lost(struct keeper *keeper, const struct error *why)
{
    const struct site *site = &keeper->guest.site;
    struct error err = *why;
    mux_destroy(TAKE(keeper->guest.mux));
    remote_hang_up();
    if (keeper->stopping || keeper->cut_off)
        return;
    keeper->cut_off = true;
    enum fate fate = remote_probe(site, LAST_PROBE_MS, &err);
    /* A guest that is there but cannot be talked to would have us go round for ever. */
    if (fate == FATE_RUNNING && !reach.is_established && !keeper->respawned) {
        err = *why;
        error_prefix(&err, "the stream to sandbox \"%s\" does not work", site->name);
        error_hint(&err,
                   "the command that reaches it must pass bytes on unchanged, and print nothing itself");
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
