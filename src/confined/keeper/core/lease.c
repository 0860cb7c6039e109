#include "confined/keeper/core/lease.h"

#include "confined/link/monitor.h"
#include "model/lease.h"

#include <sys/param.h>

struct renewal {
    struct keeper *keeper;
    struct channel *client, *storing;
};

static struct timer *timer;
static int64_t end_ms = LEASE_NOT_BEGUN;

static int64_t length_ms(const struct keeper *keeper)
{
    return keeper->guest.site.settings->lease_ms;
}

static int64_t stored_end(void)
{
    RECORD_FROM(lease_file, stored, monitor_recall(STORED_LEASE));
    return stored.ends_ms;
}

static void on_expired(void *context)
{
    struct keeper *keeper = context;
    if (length_ms(keeper) &&
        !keeper_is_stopping(keeper)) /* else the next `ls` or `prune` sees that it is over */
        keeper_stop_for(
            keeper,
            FAILURE(ERR_NOT_FOUND, "the lease of sandbox \"%s\" has run out", keeper->guest.site.name), true);
}

static struct channel *end_at(struct keeper *keeper, int64_t moment_ms, bool durable, channel_done_fn *stored,
                              void *context)
{
    timer = timer ?: timer_new(on_expired, keeper);
    timer_stop(timer);
    end_ms = moment_ms;
    if (!length_ms(keeper))
        return NULL;
    if (end_ms != LEASE_SUSPENDED)
        timer_start(timer, end_ms - loop_wall_clock());
    return monitor_store(STORED_LEASE, RECORD_JSON(lease_file, .version = LEASE_VERSION, .ends_ms = end_ms),
                         durable, stored, context);
}

/* A first record that a power cut loses only makes the lease begin again. A later one must not be undone. */
static void begin_with_end(struct keeper *keeper, int64_t moment_ms)
{
    end_at(keeper, moment_ms, stored_end() != LEASE_NOT_BEGUN && !keeper->guest.site.settings->throwaway,
           NULL, NULL);
}

void lease_begin(struct keeper *keeper)
{
    int64_t stored = stored_end();
    if (length_ms(keeper) && !timer && !keeper_is_stopping(keeper))
        begin_with_end(
            keeper, stored == LEASE_SUSPENDED ? stored : MAX(stored, loop_wall_clock() + length_ms(keeper)));
}

void lease_restart(struct keeper *keeper)
{
    begin_with_end(keeper, loop_wall_clock() + length_ms(keeper));
}

void lease_restore(struct keeper *keeper)
{
    if (length_ms(keeper) && stored_end() == LEASE_NOT_BEGUN)
        lease_restart(keeper);
    else if (length_ms(keeper))
        begin_with_end(keeper, stored_end());
}

void lease_hold(struct keeper *keeper)
{
    lease_restart(keeper);
    timer_stop(timer);
}

int64_t lease_left_ms(const struct keeper *keeper)
{
    if (!length_ms(keeper) || end_ms == LEASE_NOT_BEGUN)
        return length_ms(keeper);
    return end_ms == LEASE_SUSPENDED ? -1 : MAX(end_ms - loop_wall_clock(), 0);
}

int64_t lease_end_ms(void)
{
    return end_ms == LEASE_NOT_BEGUN ? stored_end() : end_ms;
}

static void on_renewer_left(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct renewal *renewal = context;
    channel_cancel(renewal->storing);
}

static void on_renewed(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct renewal *renewal = context;
    const struct site *site = &renewal->keeper->guest.site;
    AUTO_JSON json_t *status = lease_status(site, end_ms);
    struct error failure = err ? *err : (struct error){0};
    error_prefix(&failure, "the lease of sandbox \"%s\" would not outlast a stop", site->name);
    channel_answer(renewal->client, status, err ? &failure : NULL);
}

void handle_renew(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    const struct site *site = &keeper->guest.site;
    struct error err;
    int64_t wanted = 0;
    if ((keeper->let_go && keeper_refusal(keeper, &err)) ||
        lease_end_asked(site, site->settings->kept, arguments, &wanted, &err) < 0) {
        channel_fail(client, &err);
        return;
    }
    struct renewal *renewal = NEW(struct renewal);
    *renewal = (struct renewal){keeper, client, end_at(keeper, wanted, true, on_renewed, renewal)};
    channel_watch(client, NULL, on_renewer_left, renewal);
}
