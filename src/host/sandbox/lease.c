#include "host/sandbox/lease.h"

#include "host/sandbox/config.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/store.h"
#include "lib/base/reserve.h"
#include "lib/io/loop.h"

#include <unistd.h>

#define LEASE_FILE "lease.json"

enum {
    LEASE_VERSION = 1
};

int64_t lease_length_ms(const struct site *site)
{
    return json_get_integer(site->config, "lease_ms", 0);
}

int64_t lease_read_end(const struct site *site)
{
    AUTO_JSON json_t *record = NULL;
    if (lease_length_ms(site))
        json_read_file(site->dir_fd, LEASE_FILE, LEASE_VERSION, &record, &(struct error){0});
    return json_get_integer(record, "ends_ms", LEASE_NOT_BEGUN);
}

int lease_store_end(const struct site *site, int64_t end_ms, bool durable, struct error *err)
{
    AUTO_JSON json_t *record =
        json_pack("{s:i, s:I}", "version", LEASE_VERSION, "ends_ms", (json_int_t)end_ms);
    if (json_write_file(site->dir_fd, LEASE_FILE, record, durable, err) == 0)
        return 0;
    unlinkat(site->dir_fd, LEASE_FILE, 0);
    return error_prefix(err, "the lease of sandbox \"%s\" would not outlast a stop", site->name);
}

int lease_wanted_end(const struct site *site, const json_t *arguments, int64_t *end_ms, struct error *err)
{
    if (!lease_length_ms(site) || site_is_kept(site))
        return fail(err, ERR_INVALID_ARGUMENT, "sandbox \"%s\" has no lease: it stays until it is removed",
                    site->name);
    bool suspend = json_get_bool(arguments, "suspend");
    if (suspend && json_object_get(arguments, "lease_ms"))
        return fail(err, ERR_INVALID_ARGUMENT, "a suspended lease has no end: give suspend or lease_ms");
    *end_ms = suspend ? LEASE_SUSPENDED
                      : loop_wall_clock() + json_get_integer(arguments, "lease_ms", lease_length_ms(site));
    return 0;
}

void lease_add_status(const struct site *site, int64_t end_ms, json_t *status)
{
    if (!lease_length_ms(site))
        return;
    json_object_set_new(status, "lease_ms", json_integer(lease_length_ms(site)));
    json_object_set(status, "keep_work", json_object_get(site->config, "keep_work"));
    if (end_ms != LEASE_NOT_BEGUN)
        json_object_set_new(status, "lease_ends_ms", json_integer(end_ms));
}

bool lease_is_over(const struct site *site)
{
    int64_t end_ms = lease_read_end(site);
    return end_ms > 0 && end_ms <= loop_wall_clock();
}

bool site_is_kept(const struct site *site)
{
    if (json_get_bool(site->config, "kept"))
        return true;
    return json_get_bool(site->config, "keep_work") && !keeper_is_alive(site) &&
           (!lease_length_ms(site) || lease_is_over(site));
}

int lease_renew_stopped(const char *name, const json_t *arguments, json_t **result, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    int64_t end_ms = 0;
    if (site_open_locked(&site, name, false, 0, err) < 0 || site_load(&site, err) < 0 ||
        lease_wanted_end(&site, arguments, &end_ms, err) < 0)
        return -1;
    if (keeper_is_alive(&site))
        return fail(err, ERR_UNAVAILABLE, "sandbox \"%s\" is starting or stopping: try again", name);
    if (lease_is_over(&site))
        return fail(err, ERR_NOT_FOUND, "the lease of sandbox \"%s\" has run out", name);
    if (lease_store_end(&site, end_ms, true, err) < 0)
        return -1;
    lease_add_status(&site, end_ms, *result = json_object());
    return 0;
}

int site_claim(const struct site *site, const json_t *wanted, struct error *err)
{
    bool is_kept = site_is_kept(site);
    AUTO_JSON json_t *config = json_copy(site->config);
    json_object_del(config, "made_for");
    if (is_kept) {
        bool is_leased = json_get_bool(wanted, "keep_work") && json_object_get(wanted, "lease_ms");
        static const char *const of_its_end[] = {"kept", "keep_work", "lease_ms"};
        FOR_EACH(key, of_its_end)
            if (!is_leased || json_object_set(config, *key, json_object_get(wanted, *key)) < 0)
                json_object_del(config, *key);
    }
    if (reserve_write_json(site->dir_fd, CONFIG_FILE, config, true, err) < 0)
        return error_prefix(err, "cannot make sandbox \"%s\" yours", site->name);
    json_object_clear(site->config);
    json_object_update(site->config, config);
    if (is_kept)
        unlinkat(site->dir_fd, LEASE_FILE, 0);
    return 0;
}
