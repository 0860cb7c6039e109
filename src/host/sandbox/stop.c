/* Stopping and removing a sandbox. */
#include "host/placement/remote_state.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/lease.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"

#include <unistd.h>

enum {
    WAIT_SECONDS = 30,
    LET_GO_SECONDS = 150, /* for the keeper to save what was left, and then stop */
    PING_MS = 5000,
    FORCED_PING_MS = 500,
    REMOVAL_GRACE_MS = 2000, /* for a profile and mounted folders, which outlast the sandbox */
    TIDYING_MS = 90000,      /* what a stop may take beyond the grace of its services and of its commands */
};

struct ending {
    int64_t grace_ms, ping_ms;
    bool for_removal;
    json_t *report; /* the keeper's answer to `stop`, or ours in its place */
};

static int call_stop(const struct site *site, struct ending *ending, struct error *err)
{
    AUTO_CLIENT struct mux *keeper = client_connect_site(site, err);
    if (client_call(keeper, client_request("ping", NULL), ending->ping_ms, NULL, err) < 0)
        return -1;
    AUTO_JSON json_t *arguments = json_pack("{s:s}", "name", site->name);
    if (ending->for_removal)
        json_object_set_new(arguments, "for_removal", json_true());
    if (ending->grace_ms != STOP_GRACE_MS)
        json_object_set_new(arguments, "timeout_ms", json_integer(ending->grace_ms));
    return client_call(keeper, client_request("stop", arguments), 2 * ending->grace_ms + TIDYING_MS,
                       &ending->report, err);
}

static int ask_to_stop(const struct site *site, struct ending *ending, struct error *err)
{
    keeper_wake(site);
    /*
     * Only silence matters. A keeper that drops the connection is on its way out, though if it has lost its
     * link it makes way for a successor.
     */
    for (int tries = 0; tries < 2 && call_stop(site, ending, err) < 0; tries++)
        if (err->code == ERR_TIMEOUT)
            return -1;
    AUTO_FD int lock = keeper_lock_take(site, WAIT_SECONDS, err);
    /* A throwaway sandbox takes its folder with it. */
    return lock >= 0 || err->code == ERR_NOT_FOUND ? 0 : -1;
}

static int end_processes(const struct site *site, struct ending *ending, struct error *err)
{
    /* It could store no renewal, so a new term begins. */
    if (keeper_is_orphaned(site) && lease_is_over(site))
        unlinkat(site->dir_fd, STORED_LEASE, 0);
    bool is_hung = keeper_is_alive(site) && ask_to_stop(site, ending, err) < 0;
    int killed = is_hung ? keeper_kill(site, err) : 0;
    const struct placement *placement = site_placement(site, err);
    if (!placement)
        return -1;
    /* A guest outlives a keeper that was killed. */
    if (!ending->report && placement->is_running(site))
        ending->report = json_pack("{s:[s]}", "ended", "all that ran, as its keeper did not answer");
    return placement->kill(site, err) ?: killed;
}

/* What is elsewhere goes first, while the configuration still says where. With `force`, it may stay there. */
static int end_for_good(const struct site *site, bool force, struct error *err)
{
    const struct placement *placement = site_placement(site, err);
    struct ending ending = {REMOVAL_GRACE_MS, force ? FORCED_PING_MS : PING_MS, true};
    int ended = end_processes(site, &ending, err);
    json_decref(ending.report);
    if (!placement || site_provides(site, PROVIDES_STATE_HERE) || keeper_is_alive(site))
        return ended;
    /* Deleting a place ends all in it, and must not depend on the guest, which the workload can break. */
    if (site_provides(site, PROVIDES_OWN_PLACE))
        ended = 0;
    if ((ended ?: placement->remove(site, err)) < 0 && !force)
        return error_hint(
            err,
            "try again once it can be reached; if it never will be, `hutch rm --force %s` forgets it here",
            site->name);
    remote_forget(site);
    return 0;
}

int sandbox_stop_within(const char *name, int64_t grace_ms, json_t **ended, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open_locked(&site, name, false, WAIT_SECONDS, err) < 0 || site_load(&site, err) < 0)
        return -1;
    sandbox_revive(&site);
    struct ending ending = {grace_ms, PING_MS};
    int result = end_processes(&site, &ending, err);
    AUTO_JSON json_t *report = ending.report;
    if (result < 0)
        return -1;
    const json_t *unsaved = json_object_get(report, "unsaved");
    if (unsaved) {
        error_from_json(err, unsaved);
        return error_prefix(err, "sandbox \"%s\" has stopped, but not all was saved", name);
    }
    *ended = json_incref(json_object_get(report, "ended")) ?: json_array();
    return 0;
}

int sandbox_stop(const char *name, struct error *err)
{
    AUTO_JSON json_t *ended = NULL;
    return sandbox_stop_within(name, STOP_GRACE_MS, &ended, err);
}

int site_remove(const struct site *site, bool force, struct error *err)
{
    return end_for_good(site, force || !site->is_loaded, err) ?: site_erase(site, false, err);
}

int sandbox_remove(const char *name, bool force, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open_locked(&site, name, false, WAIT_SECONDS, err) < 0)
        return force && err->code == ERR_NOT_FOUND ? 0 : -1;
    if (site_load(&site, err) < 0 && err->code != ERR_NOT_FOUND && !force)
        return -1;
    return site_remove(&site, force, err);
}

int sandbox_renew(const char *name, json_t *arguments, json_t **result, struct error *err)
{
    if (client_ask(name, "renew", arguments, WAIT_SECONDS * 1000L, result, err) == 0)
        return 0;
    return err->code == ERR_UNAVAILABLE ? lease_renew_stopped(name, arguments, result, err) : -1;
}

int sandbox_end_lease(const char *name, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open_locked(&site, name, false, WAIT_SECONDS, err) < 0 || site_load(&site, err) < 0)
        return -1;
    AUTO_JSON json_t *now = json_pack("{s:s, s:i}", "name", name, "lease_ms", 1);
    int64_t end_ms = 0;
    if (lease_end_asked(&site, site_is_kept(&site), now, &end_ms, err) < 0)
        return -1;
    /* A keeper that refuses is already on its way out. */
    if (client_ask(name, "renew", now, WAIT_SECONDS * 1000L, NULL, err) < 0 && err->code == ERR_TIMEOUT)
        return -1;
    close_fd(&(int){keeper_lock_take(&site, LET_GO_SECONDS, err)});
    if (keeper_is_alive(&site))
        return -1;
    if (sandbox_check_absent(name, err) == 0)
        return 0;
    return site.settings->keep_work ? lease_store_end(&site, end_ms - 1, true, err)
                                    : site_remove(&site, false, err);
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
    AUTO_JSON json_t *arguments = json_pack("{s:b}", "by_others", true), *result = NULL;
    client_ask(name, "release", arguments, WAIT_SECONDS * 1000L, &result, IGNORE_ERROR);
    if (json_array_size(json_object_get(result, "left")) == 0)
        sandbox_remove_but_secrets(name, IGNORE_ERROR);
}
