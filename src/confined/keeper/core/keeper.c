/* The keeper's life, from the sandbox's start until it stops. */
#include "confined/keeper/core/keeper.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/core/dispatch.h"
#include "confined/keeper/core/kits.h"
#include "confined/keeper/core/lease.h"
#include "confined/keeper/core/operations.h"
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/services.h"
#include "confined/proxy/egress.h"
#include "confined/tools/core/toolset.h"

#include <signal.h>

static struct watch *lease, *termination, *hangup;

static void advance(void *context)
{
    struct keeper *keeper = context;
    if (keeper_is_stopping(keeper))
        stop_begin(keeper);
    else
        kits_set_up(keeper);
    dispatch_advance();
    if (keeper->has_stopped || (keeper->cut_off && lifecycle_refusal(&keeper->life, CONDITION_UNREACHABLE)))
        dispatch_close();
}

static void on_changed(void *context)
{
    timer_start(context, 0);
}

static void on_stop_wanted(void *context)
{
    keeper_stop(context);
}

static void on_creator_gone(void *context)
{
    struct keeper *keeper = context;
    const struct config *config = keeper->guest.site.settings;
    watch_destroy(TAKE(lease));
    if (config->throwaway || config->keep_work) /* or else somebody has claimed it since */
        keeper_stop_for(keeper, NULL, true);
}

static int open_sandbox(struct keeper *keeper, struct error *err)
{
    const struct keeper_startup *startup = monitor_startup();
    const struct site *site = &keeper->guest.site;
    if (startup->failure)
        return error_from_json(err, startup->failure);
    if (site->settings->kits.count > 0)
        lifecycle_hold(&keeper->life, PHASE_SET_UP);
    keeper->gateway = gateway_create(&(struct gateway_setup){
        KEEPER_GATEWAY_FD, KEEPER_VNC_FD, (const uint8_t *)startup->token_secret, TOKEN_SECRET_LENGTH,
        &keeper->guest, control_on_request, services_serve_launch, keeper});
    keeper->egress = egress_open(site->name, KEEPER_JOURNAL_FD, &site->settings->network, err);
    return keeper->egress ? keeper_open_secrets(keeper, err) : -1;
}

void keeper_run(struct keeper *keeper)
{
    struct error err;
    keeper->life.changed = on_changed;
    keeper->life.context = timer_new(advance, keeper);
    lifecycle_hold(&keeper->life, PHASE_CONNECTED);
    lifecycle_hold(&keeper->life, PHASE_GREETED);
    keeper_take_runtime(keeper, monitor_recall(STORED_RUNTIME));
    services_create(keeper);
    keeper->computer = toolset_create(&keeper->guest);
    dispatch_open(keeper);
    if (open_sandbox(keeper, &err) < 0)
        keeper_fail(keeper, &err);
    else
        keeper_connect_guest(keeper);

    if (!keeper_is_stopping(keeper)) {
        control_enforce(keeper);
        keeper_start_expiry(keeper);
        if (monitor_startup()->respawned)
            lease_restore(keeper);
        termination = watch_signal(SIGTERM, on_stop_wanted, keeper);
        hangup = watch_signal(SIGHUP, on_stop_wanted, keeper);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        if (monitor_startup()->leased)
            lease = watch_readable(MONITOR_LEASE_FD, on_creator_gone, keeper);
    }
    loop_until(&keeper->finished);
    exit(keeper->has_stopped ? 0 : KEEPER_EXIT_AGAIN);
}
