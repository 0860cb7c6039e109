#include "host/sandbox/config.h"

#include "host/catalog/catalog.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/network/destination.h"
#include "model/network/rule.h"
#include "model/options/options.h"
#include "model/options/origin.h"
#include "model/placement.h"

#include <time.h>

static bool strip_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    if (length <= suffix_length || strcasecmp(text + length - suffix_length, suffix) != 0)
        return false;
    text[length - suffix_length] = '\0';
    return true;
}

/* An absolute path inside, without ".", ".." or doubled slashes. */
static char *tidy_target(const char *path)
{
    AUTO_FREE char *whole = xasprintf("%s/%s", *path == '/' ? "" : "/workspace", path);
    struct buf tidy = {0};
    char *rest = whole;
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (streq(part, "..") && tidy.length > 0)
            buf_truncate(&tidy, (size_t)(strrchr(tidy.data, '/') - tidy.data));
        else if (*part && !streq(part, ".") && !streq(part, ".."))
            buf_printf(&tidy, "/%s", part);
    }
    return tidy.length > 0 ? buf_take(&tidy) : xstrdup("/");
}

/* Steals `item`. */
static int add_once(json_t *array, json_t *item)
{
    AUTO_JSON json_t *stolen = item;
    return json_array_has(array, stolen) ? 0 : json_array_append(array, stolen);
}

static int add_mount(json_t *mounts, char *text, struct error *err)
{
    bool writable = strip_suffix(text, ":rw");
    if (!writable)
        strip_suffix(text, ":ro");
    char *target = strchr(text, ':');
    if (target)
        *target++ = '\0';
    if (!*text || (target && (!*target || strchr(target, ':')))) {
        fail(err, ERR_INVALID_ARGUMENT, "expected HOST[:PATH][:ro|:rw]");
        return error_hint(err, "for example, --mount ./data:/workspace/data");
    }
    AUTO_FREE char *source = realpath(text, NULL);
    if (!source)
        return fail_errno(err, "cannot find %s", text);
    AUTO_FREE char *inside = tidy_target(target ?: *text == '/' ? text : source);
    return add_once(mounts, json_pack("{s:o, s:o, s:b}", "source", json_bytes(source), "target",
                                      json_bytes(inside), "writable", writable));
}

static int add_host_port(json_t *ports, char *text, struct error *err)
{
    int64_t number;
    if (parse_integer(text, 1, 65535, &number, err) < 0 || config_check_inside_port((int)number, err) < 0)
        return -1;
    return add_once(ports, json_integer(number));
}

static int add_pin(json_t *hosts, char *text, struct error *err)
{
    AUTO_FREE char *name = NULL, *address = NULL;
    if (egress_parse_pin(text, &name, &address, err) < 0)
        return -1;
    if (!streq(json_get_string(hosts, name, address), address))
        return fail(err, ERR_INVALID_ARGUMENT, "%s is pinned to two addresses", name);
    return json_object_set_new(hosts, name, json_string(address));
}

static int add_rule(json_t *rules, char *text, struct error *err)
{
    struct rule rule;
    return rule_parse(text, &rule, err) ?: add_once(rules, json_string(rule.text));
}

static int add_embed_origin(json_t *origins, char *text, struct error *err)
{
    AUTO_FREE char *parsed = NULL;
    return origin_parse(text, &parsed, err) ?: add_once(origins, json_string(parsed));
}

static int add_secret(json_t *ids, char *text, struct error *err)
{
    const char *root = store_root(err);
    AUTO_RECORD struct secret secret = {0};
    if (!root || check_name(text, err) < 0 || secret_load(root, NULL, text, &secret, err) < 0)
        return -1;
    return add_once(ids, json_string(text));
}

static int parse_template(const char *text, char **canonical, struct error *err)
{
    *canonical = streq(text, "host") ? xstrdup(text) : catalog_name(text, err);
    return *canonical ? 0 : -1;
}

/* Each form has one of these, or is stored as it is. */
static const struct parser {
    int (*add)(json_t *collection, char *text, struct error *err); /* for each value of a list */
    int (*text)(const char *text, char **canonical, struct error *err);
    int (*number)(const char *text, json_t **number, struct error *err);
} parsers[FORM_COUNT] = {
    [FORM_MOUNT] = {add_mount},
    [FORM_RULE] = {add_rule},
    [FORM_HOST_PORT] = {add_host_port},
    [FORM_PIN] = {add_pin},
    [FORM_SECRET] = {add_secret},
    [FORM_ORIGIN] = {add_embed_origin},
    [FORM_PUBLIC_ORIGIN] = {.text = origin_parse_public},
    [FORM_TEMPLATE] = {.text = parse_template},
    [FORM_MEMORY] = {.number = limit_parse_memory},
    [FORM_CPUS] = {.number = limit_parse_cpus},
    [FORM_PIDS] = {.number = limit_parse_pids},
};

static char *label_of(const struct param *row)
{
    return row->flags & PARAM_HIDDEN ? xstrdup(row->name) : param_label(row);
}

static int apply(const struct param *row, json_t *option, json_t *config, struct error *err)
{
    const struct parser *parser = &parsers[row->form];
    AUTO_FREE char *label = label_of(row);
    AUTO_FREE char *canonical = NULL;
    json_t *number = NULL;
    if ((parser->text && parser->text(json_string_value(option), &canonical, err) < 0) ||
        (parser->number && parser->number(json_string_value(option), &number, err) < 0))
        return error_prefix(err, "%s %s", label, json_string_value(option));
    AUTO_JSON json_t *value = row->form == FORM_PIN ? json_object()
                              : parser->add         ? json_array()
                              : canonical           ? json_string(canonical)
                                                    : number ?: json_incref(option);
    for (size_t i = 0; parser->add && i < json_array_size(option); i++) {
        AUTO_FREE char *text = json_to_bytes(json_array_get(option, i));
        if (parser->add(value, text, err) < 0)
            return error_prefix(err, "%s %s", label, json_string_value(json_array_get(option, i)));
    }
    return setting_put(config, row, TAKE(value));
}

static int check_provided(const struct placement_kind *placement, const struct param *row, struct error *err)
{
    if (!(row->needs & ~placement->provides))
        return 0;
    AUTO_FREE char *label = label_of(row);
    fail(err, ERR_UNAVAILABLE, "%s cannot be enforced by the %s placement", label, placement->name);
    return error_hint(err, "leave %s out", label);
}

int config_from_options(const json_t *options, json_t **wanted, struct error *err)
{
    RECORD_FROM(args_sandbox_options, given, options);
    const struct placement_kind *placement = placement_kind_find(given.placement ?: "local", err);
    if (!placement)
        return -1;
    if (!streq(given.template ?: "host", "host") &&
        !(placement->provides & (PROVIDES_IMAGES | PROVIDES_OWN_IMAGES))) {
        fail(err, ERR_UNAVAILABLE, "the %s placement cannot run a --template: it has its own files",
             placement->name);
        return error_hint(err, "leave --template out");
    }

    AUTO_JSON json_t *config = json_object();
    FOR_EACH_SETTING(row)
    {
        json_t *option = json_object_get(options, row->name);
        if (option && (check_provided(placement, row, err) < 0 || apply(row, option, config, err) < 0))
            return -1;
    }
    if (given.allow && streq(given.net ?: "", "none")) {
        fail(err, ERR_INVALID_ARGUMENT, "with --net none, no --allow rule can ever match");
        return error_hint(err, "leave --net out, and only what --allow names can be reached");
    }
    RECORD_FROM(config, typed, config);
    if (config_check_variables(&typed, err) < 0)
        return -1;
    *wanted = TAKE(config);
    return 0;
}

json_t *config_complete(const char *name, json_t *wanted)
{
    RECORD_FROM(config, given, wanted);
    const char *mode = given.network.allow ? "allowlist" : "public";
    json_t *config = json_pack("{s:i, s:s, s:I, s:s, s:s, s:b, s:[], s:{}, s:{s:s, s:{}, s:[]}}", "version",
                               CONFIG_VERSION, "name", name, "created", (json_int_t)time(NULL), "template",
                               "host", "placement", "local", "nested", false, "mounts", "env", "network",
                               "mode", mode, "hosts", "host_ports");
    json_object_update_recursive(config, wanted);
    return config;
}

/* The part of `wanted` that `have` lacks, to be freed, or NULL. Variables are named without their values. */
static char *difference(json_t *wanted, const json_t *have)
{
    const char *key;
    json_t *item;
    if (json_is_object(wanted)) {
        json_object_foreach(wanted, key, item) {
            const json_t *had = json_object_get(have, key);
            if (!json_equal(item, had))
                return xasprintf("%s is %s", key, had ? "different" : "not set");
        }
        return NULL;
    }
    size_t index;
    json_array_foreach(wanted, index, item) {
        if (json_array_has(have, item))
            continue;
        RECORD_FROM(mount_config, mount, item);
        if (json_is_object(item))
            return xasprintf("it lacks %s:%s:%s", mount.source, mount.target, mount.writable ? "rw" : "ro");
        AUTO_FREE char *text = json_dumps(item, JSON_ENCODE_ANY);
        return xasprintf("it lacks %s", text);
    }
    if (json_is_array(wanted) || json_equal(wanted, have))
        return NULL;
    AUTO_FREE char *old = json_dumps(have, JSON_ENCODE_ANY);
    AUTO_FREE char *new = json_dumps(wanted, JSON_ENCODE_ANY);
    return xasprintf("it has %s, not %s", old ?: "none", new);
}

int config_hint_at_change(const struct site *site, const char *flag, struct error *err)
{
    const char *name = site->name;
    if (streq(flag, "--allow") || streq(flag, "--deny"))
        return error_hint(err, "leave %s out, and add the rule with: hutch net %s %s RULE", flag, flag + 2,
                          name);
    if (!site_provides(site, PROVIDES_COPIES) || streq(flag, "--template") || streq(flag, "--on"))
        return error_hint(err, "leave %s out, or choose another name; `hutch cp` copies files out and in",
                          flag);
    return error_hint(err,
                      "leave %s out, or choose another name. To take the files along, run `hutch snapshot %s "
                      "TEMPLATE`, and start the new one with --template TEMPLATE",
                      flag, name);
}

int config_satisfies(const struct site *site, const json_t *wanted, struct error *err)
{
    AUTO_JSON json_t *config = record_write(&config_record, site->settings);
    FOR_EACH_SETTING(row)
    {
        json_t *value = setting_in(wanted, row);
        bool is_compared = value && (!(row->flags & PARAM_HIDDEN) || (row->traits & OPTION_COMPARED));
        AUTO_FREE char *what = is_compared ? difference(value, setting_in(config, row)) : NULL;
        if (what) {
            AUTO_FREE char *label = label_of(row);
            fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" exists with another %s: %s", site->name, label,
                 what);
            return config_hint_at_change(site, label, err);
        }
    }
    return 0;
}

bool config_find_option(json_t *config, const char *flag, json_t **section, const char **key)
{
    FOR_EACH_SETTING(row)
    {
        AUTO_FREE char *label = row->name ? label_of(row) : NULL;
        if (label && streq(label, flag)) {
            *section = row->section ? json_object_get(config, row->section) : config;
            *key = row->key;
            return true;
        }
    }
    return false;
}

int config_check_enforced(const json_t *config, struct error *err)
{
    RECORD_FROM(config, typed, config);
    const struct placement_kind *placement = placement_kind_find(typed.placement, err);
    if (!placement)
        return -1;
    AUTO_JSON json_t *defaults = config_complete("", NULL);
    FOR_EACH_SETTING(row)
    {
        const json_t *value = setting_in(config, row);
        if (value && !json_equal(value, setting_in(defaults, row)) && check_provided(placement, row, err) < 0)
            return -1;
    }
    return 0;
}
