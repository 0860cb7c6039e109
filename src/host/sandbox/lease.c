#include "host/sandbox/lease.h"

#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/store.h"
#include "lib/io/loop.h"
#include "model/protocol/monitor.h"

#include <unistd.h>

int64_t lease_read_end(const struct site *site)
{
    AUTO_JSON json_t *record = NULL;
    if (site->settings->lease_ms)
        json_read_file(site->dir_fd, STORED_LEASE, LEASE_VERSION, &record, IGNORE_ERROR);
    RECORD_FROM(lease_file, stored, record);
    return stored.ends_ms;
}

int lease_store_end(const struct site *site, int64_t end_ms, bool durable, struct error *err)
{
    AUTO_JSON json_t *record = RECORD_JSON(lease_file, .version = LEASE_VERSION, .ends_ms = end_ms);
    if (json_write_file(site->dir_fd, STORED_LEASE, record, durable, err) == 0)
        return 0;
    unlinkat(site->dir_fd, STORED_LEASE, 0);
    return error_prefix(err, "the lease of sandbox \"%s\" would not outlast a stop", site->name);
}

bool lease_is_over(const struct site *site)
{
    int64_t end_ms = lease_read_end(site);
    return end_ms > 0 && end_ms <= loop_wall_clock();
}

static bool has_no_end_to_come(const struct site *site)
{
    return site->settings->keep_work && (!site->settings->lease_ms || lease_is_over(site));
}

bool site_is_kept(const struct site *site)
{
    return site->settings->kept || (has_no_end_to_come(site) && !keeper_is_alive(site));
}

int lease_renew_stopped(const char *name, const json_t *arguments, json_t **result, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    int64_t end_ms = 0;
    if (site_open_locked(&site, name, false, 0, err) < 0 || site_load(&site, err) < 0 ||
        lease_end_asked(&site, site_is_kept(&site), arguments, &end_ms, err) < 0)
        return -1;
    if (keeper_is_alive(&site))
        return fail(err, ERR_UNAVAILABLE, "sandbox \"%s\" is starting or stopping: try again", name);
    if (lease_is_over(&site))
        return fail(err, ERR_NOT_FOUND, "the lease of sandbox \"%s\" has run out", name);
    if (lease_store_end(&site, end_ms, true, err) < 0)
        return -1;
    *result = lease_status(&site, end_ms);
    return 0;
}

int site_claim(const struct site *site, const json_t *wanted, struct error *err)
{
    RECORD_FROM(config, terms, wanted);
    struct config changed = *site->settings;
    bool is_kept = changed.kept || has_no_end_to_come(site);
    if (!is_kept && !changed.made_for)
        return 0;
    changed.made_for = NULL;
    if (is_kept) {
        changed.kept = false;
        changed.keep_work = terms.keep_work && terms.lease_ms;
        changed.lease_ms = changed.keep_work ? terms.lease_ms : 0;
    }
    if (site_change(site, &changed, err) < 0)
        return error_prefix(err, "cannot make sandbox \"%s\" yours", site->name);
    if (is_kept)
        unlinkat(site->dir_fd, STORED_LEASE, 0);
    return 0;
}
