#include "model/options/site.h"

#include "lib/base/reserve.h"
#include "lib/base/text.h"
#include "model/options/options.h"

int site_configure(struct site *site, json_t *stored, struct error *err)
{
    struct config settings;
    if (record_read(&config_record, stored, &settings, err) < 0 && err) {
        record_clear(&settings);
        return -1;
    }
    site->settings = site->settings ?: NEW(struct config);
    record_clear(site->settings);
    *site->settings = settings;
    json_incref(stored);
    json_decref(site->stored);
    site->stored = stored;
    site->is_loaded = stored;
    return 0;
}

void site_finish(struct site *site)
{
    close_fd(&site->dir_fd);
    json_decref(TAKE(site->stored));
    if (site->settings)
        record_clear(site->settings);
    free(TAKE(site->settings));
}

/* A copy of `original` with the differences alone, also within its sections. */
// NOLINTNEXTLINE(misc-no-recursion): the records bound it
static json_t *patched(json_t *original, json_t *before, json_t *after)
{
    json_t *stored = json_copy(original) ?: json_object(), *value;
    const char *key;
    json_object_foreach(after, key, value) {
        json_t *old = json_object_get(before, key), *section = json_object_get(original, key);
        if (!json_equal(value, old))
            json_object_set_new(stored, key,
                                json_is_object(section) && json_is_object(value)
                                    ? patched(section, old, value)
                                    : json_incref(value));
    }
    json_object_foreach(before, key, value)
        if (!json_object_get(after, key))
            json_object_del(stored, key);
    return stored;
}

static json_t *stored_with(const struct site *site, const struct config *changed)
{
    AUTO_JSON json_t *before = record_write(&config_record, site->settings);
    AUTO_JSON json_t *after = record_write(&config_record, changed);
    return patched(site->stored, before, after);
}

static void take_over(const struct site *site, json_t *stored)
{
    json_object_clear(site->stored);
    json_object_update(site->stored, stored);
    record_clear(site->settings);
    record_read(&config_record, stored, site->settings, NULL);
}

void site_amend(const struct site *site, const struct config *changed)
{
    AUTO_JSON json_t *stored = stored_with(site, changed);
    take_over(site, stored);
}

int site_change(const struct site *site, const struct config *changed, struct error *err)
{
    AUTO_JSON json_t *stored = stored_with(site, changed);
    FOR_EACH_SETTING(row)
    {
        const json_t *before = setting_in(site->stored, row), *after = setting_in(stored, row);
        if (!(row->traits & OPTION_CHANGES) && !json_equal(before ?: json_null(), after ?: json_null()))
            return fail(err, ERR_DENIED, "the %s of sandbox \"%s\" cannot change", row->key, site->name);
    }
    if (reserve_write_json(site->dir_fd, CONFIG_FILE, stored, !changed->throwaway, err) < 0)
        return -1;
    take_over(site, stored);
    return 0;
}

/* Hutch 0.1 stored leased sandboxes and those of `hutch mcp` as throwaway ones. */
static void migrate(const struct site *site)
{
    struct config changed = *site->settings;
    bool is_mcp = after_prefix(site->name, "mcp-");
    if (!changed.throwaway || changed.spare || !(is_mcp || changed.lease_ms))
        return;
    changed.keep_work |= is_mcp;
    changed.throwaway = false;
    site_amend(site, &changed);
}

int fail_no_such_sandbox(const char *name, struct error *err)
{
    fail(err, ERR_NOT_FOUND, "there is no sandbox \"%s\"", name);
    return error_hint(err, "see them with `hutch ls`, or create it: hutch start %s", name);
}

int site_load(struct site *site, struct error *err)
{
    AUTO_JSON json_t *stored = NULL;
    if (json_read_file(site->dir_fd, CONFIG_FILE, CONFIG_VERSION, &stored, err) == 0) {
        if (site_configure(site, stored, err) == 0) {
            migrate(site);
            return 0;
        }
        error_prefix(err, CONFIG_FILE " is damaged, so its options and rules are unknown");
    }
    if (err->code == ERR_NOT_FOUND)
        return fail_no_such_sandbox(site->name, err);
    if (!*err->hint)
        error_hint(err, "repair it in %s/sandboxes/%s, where the sandbox's files are too", site->state_root,
                   site->name);
    return error_prefix(err, "sandbox \"%s\"", site->name);
}

char *store_artifacts_dir(const struct site *site)
{
    long long number = site->settings->artifacts;
    return number > 1
               ? xasprintf("%s/artifacts/%s" ARTIFACTS_MARK "%lld", site->state_root, site->name, number)
               : xasprintf("%s/artifacts/%s", site->state_root, site->name);
}
