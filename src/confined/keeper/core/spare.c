#include "confined/keeper/core/operations.h"

#include "confined/keeper/core/lease.h"
#include "confined/link/monitor.h"
#include "lib/io/waiters.h"

static struct channel *claimant; /* while the monitor stores a claim, unless that client has left */
static bool is_being_claimed, is_let_go;

static bool refuse(const struct site *site, struct channel *client)
{
    if (!site->settings->spare || is_being_claimed)
        channel_fail(client, FAILURE(ERR_ALREADY_EXISTS, "sandbox \"%s\" is in no pool", site->name));
    return !site->settings->spare || is_being_claimed;
}

static void on_let_go(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    is_let_go = true;
    if (keeper->guest.site.settings->spare && !is_being_claimed)
        keeper_stop(keeper);
}

void handle_spare_hold(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    if (refuse(&keeper->guest.site, client))
        return;
    lease_hold(keeper);
    channel_watch(client, NULL, on_let_go, keeper);
}

static void on_claimed(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    is_being_claimed = false;
    if (!err) {
        lease_restart(keeper);
        keeper_restart_expiry(keeper);
    } else if (is_let_go) {
        keeper_stop(keeper);
    }
    if (claimant)
        channel_answer(TAKE(claimant), NULL, err);
}

void handle_spare_claim(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    if (refuse(&keeper->guest.site, client))
        return;
    is_being_claimed = true;
    claimant = client;
    waiters_track(&claimant);
    monitor_call("change", RECORD_JSON(monitor_change, .operation = "spare_claim", .arguments = arguments),
                 on_claimed, keeper);
}
