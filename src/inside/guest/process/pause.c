/*
 * `pause` and `resume`: halting all but PID 1, by the sandbox's freezer if it has one, or else by signals.
 * Neither way takes effect at once, so the answer waits until all have been seen to halt. SIGSTOP is sent
 * again meanwhile, since a process that still runs can continue the others.
 */
#include "inside/guest/requests.h"

#include "inside/guest/process/child.h"
#include "inside/guest/process/limits.h"
#include "inside/guest/process/procfs.h"
#include "inside/guest/process/services.h"
#include "lib/io/waiters.h"

#include <signal.h>
#include <sys/param.h>

enum {
    /* A thread that is still in the kernel by then may be waiting for a stopped one, as after vfork(). */
    KERNEL_PATIENCE_MS = 1000,
    HALT_MS = 10000,
    LOOK_MAX_MS = 100,
};

static bool paused;
static int64_t began;
static struct buf stopped_before; /* the pids that the workload had stopped itself */
static struct timer *look_again;

static struct request {
    struct request *next;
    struct channel *channel; /* NULL if the keeper has left */
} * waiting;

const char *pause_method(void)
{
    return !paused ? NULL : limits_have_freezer() ? "freezer" : "signals";
}

static void answer_all(const struct error *err)
{
    AUTO_JSON json_t *result = json_pack("{s:s*}", "paused_by", pause_method());
    timer_destroy(TAKE(look_again));
    while (waiting) {
        AUTO_FREE struct request *request = waiting;
        waiting = request->next;
        if (request->channel)
            channel_answer(request->channel, result, err);
    }
}

int pause_end(struct error *err)
{
    if (!paused)
        return 0;
    if (!limits_have_freezer())
        procfs_continue_all_but(&stopped_before);
    else if (limits_freeze(false, err) < 0)
        return -1;
    paused = false;
    child_keep_halted(false);
    buf_clear(&stopped_before);
    answer_all(FAILURE(ERR_UNAVAILABLE, "the sandbox was resumed or stopped before it had paused"));
    return 0;
}

static void look(void *context)
{
    int64_t elapsed = loop_now() - began;
    if (!limits_have_freezer())
        procfs_signal_all(SIGSTOP);
    if (limits_have_freezer() ? limits_frozen() : procfs_all_halted(elapsed > KERNEL_PATIENCE_MS)) {
        answer_all(NULL);
    } else if (elapsed > HALT_MS) {
        struct error err;
        fail(&err, ERR_TIMEOUT, "a process of the sandbox does not halt, so all go on running");
        error_hint(&err, "try again, or stop the sandbox instead");
        answer_all(&err);
        pause_end(&err);
    } else {
        timer_start(look_again, MIN(1 + elapsed / 2, LOOK_MAX_MS));
    }
}

int pause_request(struct channel *channel, json_t *request, struct error *err)
{
    if (!paused && !limits_have_freezer())
        procfs_list_stopped(&stopped_before);
    else if (!paused && limits_freeze(true, err) < 0)
        return -1;
    paused = true;
    child_keep_halted(!limits_have_freezer());
    struct request *waiter = NEW(struct request);
    *waiter = (struct request){waiting, channel};
    waiting = waiter;
    waiters_track(&waiter->channel);
    if (!look_again) {
        began = loop_now();
        look_again = timer_new(look, NULL);
        look(NULL);
    }
    return 0;
}

int resume_request(struct channel *channel, json_t *request, struct error *err)
{
    if (pause_end(err) < 0)
        return -1;
    channel_reply(channel, json_pack("{s:o}", "services", services_report()));
    return 0;
}
