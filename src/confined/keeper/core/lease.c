#include "confined/keeper/core/lease.h"

#include "confined/keeper/core/stop.h"
#include "host/sandbox/lease.h"
#include "lib/base/log.h"
#include "lib/io/loop.h"

#include <sys/param.h>

static struct timer *timer;
static int64_t end_ms = LEASE_NOT_BEGUN;

static int64_t full_term(const struct keeper *keeper)
{
    return loop_wall_clock() + lease_length_ms(&keeper->guest.site);
}

static void on_expired(void *context)
{
    struct keeper *keeper = context;
    if (keeper->stopping) /* the next `ls` or `prune` sees that it is over */
        return;
    fail(&keeper->failure, ERR_NOT_FOUND, "the lease of sandbox \"%s\" has run out", keeper->guest.site.name);
    keeper_let_go(keeper);
}

static int end_at(struct keeper *keeper, int64_t moment_ms, bool durable, struct error *err)
{
    timer = timer ?: timer_new(on_expired, keeper);
    timer_stop(timer);
    end_ms = moment_ms;
    if (!lease_length_ms(&keeper->guest.site))
        return 0;
    if (end_ms != LEASE_SUSPENDED)
        timer_start(timer, end_ms - loop_wall_clock());
    return lease_store_end(&keeper->guest.site, end_ms, durable, err);
}

/* A first record that a power cut loses only makes the lease begin again. A later one must not be undone. */
static void begin_with_end(struct keeper *keeper, int64_t moment_ms)
{
    struct error err;
    const struct site *site = &keeper->guest.site;
    bool durable = lease_read_end(site) != LEASE_NOT_BEGUN && !json_get_bool(site->config, "throwaway");
    if (end_at(keeper, moment_ms, durable, &err) < 0)
        log_line("%s", err.message);
}

void lease_begin(struct keeper *keeper)
{
    if (!lease_length_ms(&keeper->guest.site) || timer || keeper->stopping)
        return;
    int64_t stored = lease_read_end(&keeper->guest.site);
    begin_with_end(keeper, stored == LEASE_SUSPENDED ? stored : MAX(stored, full_term(keeper)));
}

void lease_restore(struct keeper *keeper)
{
    int64_t stored = lease_read_end(&keeper->guest.site);
    if (lease_length_ms(&keeper->guest.site))
        begin_with_end(keeper, stored == LEASE_NOT_BEGUN ? full_term(keeper) : stored);
}

void lease_restart(struct keeper *keeper)
{
    begin_with_end(keeper, full_term(keeper));
}

void lease_hold(struct keeper *keeper)
{
    lease_restart(keeper);
    timer_stop(timer);
}

int64_t lease_left_ms(const struct keeper *keeper)
{
    int64_t length_ms = lease_length_ms(&keeper->guest.site);
    if (!length_ms || end_ms == LEASE_NOT_BEGUN)
        return length_ms;
    return end_ms == LEASE_SUSPENDED ? -1 : MAX(end_ms - loop_wall_clock(), 0);
}

void lease_describe(const struct keeper *keeper, json_t *status)
{
    lease_add_status(&keeper->guest.site, end_ms, status);
}

void handle_renew(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct error err;
    int64_t wanted = 0;
    if ((keeper->let_go && keeper_refusal(keeper, &err)) ||
        lease_wanted_end(&keeper->guest.site, arguments, &wanted, &err) < 0 ||
        end_at(keeper, wanted, true, &err) < 0) {
        channel_fail(client, &err);
        return;
    }
    json_t *result = json_object();
    lease_describe(keeper, result);
    channel_reply(client, result);
}
