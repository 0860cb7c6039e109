/* Stopping and removing a sandbox. */
#include "api/keeper_lock.h"
#include "api/sandbox.h"
#include "api/store.h"
#include "placement/remote.h"
#include "placement/transport.h"

enum {
    WAIT_SECONDS = 30,
    PING_MS = 5000,
    FORCED_PING_MS = 500,
    FORCED_WAIT_SECONDS = 10
};

static int ask_to_stop(const struct site *site, bool force, struct error *err)
{
    AUTO_CLIENT struct mux *keeper = client_connect_site(site, err);
    /* Only silence matters here: a keeper that drops the connection is already on its way out. */
    if (keeper &&
        client_call(keeper, client_request("ping", NULL), force ? FORCED_PING_MS : PING_MS, NULL, err) < 0 &&
        err->code == ERR_TIMEOUT) {
        fail(err, ERR_TIMEOUT, "the keeper of sandbox \"%s\" does not answer", site->name);
        return error_hint(err, "hutch rm --force %s", site->name);
    }
    AUTO_JSON json_t *arguments = json_pack("{s:s}", "name", site->name);
    /* One that has lost its link may just have made way for a successor. */
    if (client_call(keeper, client_request("stop", arguments), PING_MS, NULL, err) < 0 &&
        err->code != ERR_TIMEOUT) {
        mux_destroy(keeper);
        keeper = client_connect_site(site, err);
        client_call(keeper, client_request("stop", arguments), PING_MS, NULL, err);
    }
    mux_destroy(TAKE(keeper));
    AUTO_FD int lock = keeper_lock_take(site, force ? FORCED_WAIT_SECONDS : WAIT_SECONDS, err);
    /* A throwaway sandbox takes its folder with it. */
    return lock >= 0 || err->code == ERR_NOT_FOUND ? 0 : -1;
}

static int end_processes(const struct site *site, bool force, struct error *err)
{
    if (keeper_is_alive(site) && ask_to_stop(site, force, err) < 0 && (!force || keeper_kill(site, err) < 0))
        return -1;
    /* A guest outlives a keeper that was killed. */
    const struct placement *placement = site_placement(site, err);
    return placement ? placement->kill(site, err) : -1;
}

/* What is elsewhere goes first, while the configuration still says where. With `force`, it may stay there. */
static int end_for_good(const struct site *site, bool force, struct error *err)
{
    const struct placement *placement = site_placement(site, err);
    int ended = end_processes(site, force, err);
    if (!placement || !placement->transport || keeper_is_alive(site))
        return ended;
    /* Deleting a place ends all in it, and must not depend on the guest, which the workload can break. */
    if (placement->transport->destroy)
        ended = 0;
    if ((ended ?: placement->remove(site, err)) < 0 && !force)
        return error_hint(err, "try again, or leave it there with: hutch rm --force %s", site->name);
    remote_forget(site);
    return 0;
}

int sandbox_stop(const char *name, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open_locked(&site, name, false, WAIT_SECONDS, err) < 0 || site_load(&site, err) < 0)
        return -1;
    return end_processes(&site, false, err);
}

int sandbox_remove(const char *name, bool force, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open_locked(&site, name, false, WAIT_SECONDS, err) < 0)
        return force && err->code == ERR_NOT_FOUND ? 0 : -1;
    if (site_load(&site, err) < 0 && err->code != ERR_NOT_FOUND && !force)
        return -1;
    return end_for_good(&site, force || !site.config, err) ?: site_erase(&site, false, err);
}

int sandbox_remove_but_secrets(const char *name, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open_locked(&site, name, false, WAIT_SECONDS, err) < 0)
        return -1;
    site_load(&site, err); /* a damaged one goes too */
    return end_for_good(&site, true, err) ?: site_erase_but_secrets(&site, err);
}

void sandbox_undo_creation(const char *name)
{
    struct error ignored;
    sandbox_remove_but_secrets(name, &ignored);
}
