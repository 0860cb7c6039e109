/* Changes to sandbox.json. While the monitor lives it is the only writer, and each takes a client's permit.
 */
#include "host/monitor/handlers.h"
#include "host/sandbox/lease.h"
#include "host/sandbox/permit.h"
#include "host/sandbox/rules.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/reserve.h"
#include "lib/base/text.h"
#include "model/arguments.h"

#include <fcntl.h>
#include <time.h>

enum {
    STORE_AGAIN_MS = 1000
};

static struct timer *store_again; /* runs while rules are in force that are not stored */

void reserve_for_changes(const struct site *site)
{
    struct error err;
    timer_destroy(TAKE(store_again));
    if (!site->settings->throwaway && reserve_room(site->dir_fd, CONFIG_FILE, &err) < 0)
        log_line("%s", err.message);
}

static void on_store_again(void *context)
{
    const struct site *site = context;
    if (site_change(site, site->settings, IGNORE_ERROR) < 0)
        timer_start(store_again, STORE_AGAIN_MS);
    else
        log_line("the network rules that were in force are now stored");
}

/* A full disk does not hold up a single rule that narrows the network. All else is stored first. */
static int change_rules(const struct site *site, const struct monitor_change *change, struct error *err)
{
    struct config changed = *site->settings;
    AUTO_RECORD struct network_config network = {0};
    if (rules_after(site, change->operation, change->arguments, &network, err) < 0)
        return -1;
    changed.network = network;
    if (site_change(site, &changed, err) == 0)
        return 0;
    if (streq(change->operation, "net_set") || !rules_only_narrow(&site->settings->network, &network))
        return -1;
    site_amend(site, &changed);
    store_again = store_again ?: timer_new(on_store_again, (void *)site);
    timer_start(store_again, STORE_AGAIN_MS);
    error_prefix(err, RULE_NOT_STORED);
    return error_hint(err, "make room in %s, and it is stored within a second", site->state_root);
}

static int claim_spare(const struct site *site, const json_t *arguments, struct error *err)
{
    if (!site->settings->spare)
        return fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" is in no pool", site->name);
    RECORD_FROM(args_spare_claim, terms, arguments);
    struct config changed = *site->settings;
    changed.spare = changed.throwaway = false;
    changed.lease_ms = terms.lease_ms;
    changed.keep_work = terms.keep_work;
    changed.labels = terms.labels ?: changed.labels;
    changed.created = time(NULL);
    AUTO_FREE char *artifacts = store_artifacts_dir(site);
    return make_folders(AT_FDCWD, artifacts, 0700, err) ?: site_change(site, &changed, err);
}

static int apply(const struct site *site, const struct monitor_change *change, struct error *err)
{
    if (after_prefix(change->operation, "net_"))
        return change_rules(site, change, err);
    if (streq(change->operation, "spare_claim"))
        return claim_spare(site, change->arguments, err);
    if (streq(change->operation, "claim"))
        return site_claim(site, NULL, err);
    struct config changed = *site->settings;
    if (streq(change->operation, "release"))
        changed.kept = true;
    else /* another service has started, so stopping the first no longer removes the sandbox */
        changed.made_for = NULL;
    return site_change(site, &changed, err);
}

static bool starts_first_service(const struct config *config, const char *operation)
{
    const char *rest = after_prefix(operation, config->made_for ?: "");
    return config->made_for ? rest && streq(rest, "_start") : strstr(operation, "_start") != NULL;
}

int serve_change(struct request *request, struct error *err)
{
    const struct site *site = request->site;
    if (starts_first_service(site->settings, request->change.operation))
        return 0;
    if (permit_spend(request->change.operation, request->change.arguments, err) < 0)
        return -1;
    int result = apply(site, &request->change, err);
    if (result == 0)
        reserve_for_changes(site);
    channel_open(request->keeper, json_pack("{so}", "config", record_write(&config_record, site->settings)));
    return result;
}
