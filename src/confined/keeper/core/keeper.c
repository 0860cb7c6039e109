/* The keeper's life, from the sandbox's start until it stops. */
#include "confined/keeper/core/keeper.h"

#include "confined/gateway/gateway.h"
#include "confined/keeper/core/kits.h"
#include "confined/keeper/core/lease.h"
#include "confined/keeper/core/monitor_client.h"
#include "confined/keeper/core/network.h"
#include "confined/keeper/core/pause.h"
#include "confined/keeper/core/privileges.h"
#include "confined/keeper/core/reconnect.h"
#include "confined/keeper/core/secrets.h"
#include "confined/keeper/core/stop.h"
#include "confined/keeper/services/apps.h"
#include "confined/keeper/services/control.h"
#include "confined/keeper/services/launcher.h"
#include "confined/keeper/services/service.h"
#include "confined/proxy/egress.h"
#include "confined/tools/core/toolset.h"
#include "host/sandbox/config.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "lib/base/log.h"

#include <signal.h>
#include <unistd.h>

static struct timer *expiry;
static struct watch *lease, *termination, *hangup;

void keeper_save(struct keeper *keeper)
{
    struct error err;
    if (!keeper->cut_off &&
        json_write_file(keeper->guest.site.dir_fd, RUNTIME_FILE, keeper->runtime, false, &err) < 0)
        log_line("%s", err.message);
}

json_t *keeper_describe(struct keeper *keeper)
{
    const char *paused_by = keeper_paused_by(keeper);
    json_t *status =
        site_describe(&keeper->guest.site, !keeper->isolation || !keeper->guest.mux ? "unreachable"
                                           : paused_by                              ? "paused"
                                                                                    : "running");
    if (reconnect_problem())
        json_object_set_new(status, "detail", json_text(reconnect_problem()->message));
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
    json_t *expires = json_object_get(keeper->runtime, "expires_ms");
    if (expires)
        json_object_set_new(status, "expires", json_integer(json_integer_value(expires) / 1000));
    return status;
}

void keeper_fail(struct keeper *keeper, const struct error *why)
{
    if (keeper->stopping || keeper->cut_off)
        return;
    log_line("%s", why->message);
    keeper->failure = *why;
    keeper->failed = true;
    keeper_stop(keeper);
}

static void on_stop_wanted(void *context)
{
    keeper_stop(context);
}

static void on_creator_gone(void *context)
{
    watch_destroy(TAKE(lease));
    keeper_let_go(context);
}

static void on_expired(void *context)
{
    struct error err;
    struct keeper *keeper = context;
    if (keeper->stopping)
        return;
    fail(&err, ERR_TIMEOUT, "sandbox \"%s\" has reached its --ttl", keeper->guest.site.name);
    keeper->failure = err;
    keeper_stop(keeper);
}

/* The moment is stored, so that a keeper's crash does not extend it. */
static void start_expiry(struct keeper *keeper)
{
    int64_t ttl = json_get_integer(keeper->guest.site.config, "ttl_ms", 0);
    if (ttl == 0)
        return;
    int64_t now = loop_wall_clock();
    int64_t expires = json_get_integer(keeper->runtime, "expires_ms", now + ttl);
    json_object_set_new(keeper->runtime, "expires_ms", json_integer(expires));
    keeper_save(keeper);
    expiry = timer_new(on_expired, keeper);
    timer_start(expiry, expires - now);
}

void keeper_restart_expiry(struct keeper *keeper)
{
    timer_destroy(TAKE(expiry));
    json_object_del(keeper->runtime, "expires_ms");
    start_expiry(keeper);
}

void keeper_forget_runtime(struct keeper *keeper)
{
    json_decref(keeper->runtime);
    keeper->runtime = json_pack("{s:i, s:{}}", "version", RUNTIME_VERSION, "services");
    unlinkat(keeper->guest.site.dir_fd, RUNTIME_FILE, 0);
    control_enforce(keeper);
    keeper_restart_expiry(keeper);
}

static int open_sandbox(struct keeper *keeper, const char *name, struct error *err)
{
    struct site *site = &keeper->guest.site;
    /* The monitor has read it, unless that failed; but an earlier keeper may have changed it since. */
    if (keeper->respawned || !site->config) {
        site_finish(site);
        if (site_open(site, name, false, err) < 0 || site_load(site, err) < 0)
            return -1;
    }
    const struct placement *placement = site_placement(site, err);
    if (!placement)
        return -1;
    keeper->guest.placement = monitor_placement(placement);
    if (keeper->failed) {
        *err = keeper->failure;
        return -1;
    }
    keeper->gateway =
        gateway_create(keeper->gateway_fd, keeper->secret, sizeof(keeper->secret), &keeper->guest);
    gateway_serve_people(keeper->gateway, keeper->vnc_fd, control_on_request, keeper);
    gateway_serve_launches(keeper->gateway, launcher_serve, keeper);
    keeper->egress = egress_create(site->name, site->dir_fd, json_object_get(site->config, "network"), err);
    return keeper->egress ? keeper_open_secrets(keeper, err) : -1;
}

void keeper_run(struct keeper *keeper, const char *name)
{
    struct error err;
    keeper->runtime = json_pack("{s:i, s:{}}", "version", RUNTIME_VERSION, "services");
    keeper->computer = toolset_create(&keeper->guest);
    keeper_serve_clients(keeper);
    if (open_sandbox(keeper, name, &err) < 0)
        keeper_fail(keeper, &err);
    else
        keeper_connect_guest(keeper);

    if (!keeper->stopping) {
        if (keeper->guest.mux) /* a remote guest is yet to be reached */
            privileges_confine_keeper(&keeper->guest.site);
        keeper_reserve_for_rules(keeper);
        control_enforce(keeper);
        start_expiry(keeper);
        if (keeper->respawned)
            lease_restore(keeper);
        termination = watch_signal(SIGTERM, on_stop_wanted, keeper);
        hangup = watch_signal(SIGHUP, on_stop_wanted, keeper);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        if (keeper->leased)
            lease = watch_readable(MONITOR_LEASE_FD, on_creator_gone, keeper);
    }
    loop_until(&keeper->finished);
    exit(0);
}
