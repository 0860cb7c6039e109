#include "host/sandbox/config.h"

#include "confined/proxy/egress.h"
#include "host/catalog/catalog.h"
#include "host/placement/placement.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "lib/base/text.h"
#include "lib/base/variables.h"
#include "model/network/destination.h"
#include "model/network/rule.h"
#include "model/operations/operations.h"
#include "model/options/limits.h"
#include "model/options/origin.h"
#include "model/protocol/launch.h"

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

int config_check_inside_port(int port, struct error *err)
{
    if (port == EGRESS_PROXY_PORT || port == INSIDE_CDP_PORT || port == INSIDE_BRIDGE_PORT)
        return fail(err, ERR_INVALID_ARGUMENT, "Hutch itself listens on ports %d, %d and %d inside",
                    EGRESS_PROXY_PORT, INSIDE_CDP_PORT, INSIDE_BRIDGE_PORT);
    return 0;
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
    AUTO_FREE char *name = NULL;
    AUTO_FREE char *address = NULL;
    if (egress_parse_pin(text, &name, &address, err) < 0)
        return -1;
    if (!streq(json_get_string(hosts, name, address), address))
        return fail(err, ERR_INVALID_ARGUMENT, "%s is pinned to two addresses", name);
    return json_object_set_new(hosts, name, json_string(address));
}

static int add_rule(json_t *rules, char *text, struct error *err)
{
    struct rule rule;
    if (rule_parse(text, &rule, err) < 0)
        return -1;
    return add_once(rules, json_string(rule.text));
}

static int add_embed_origin(json_t *origins, char *text, struct error *err)
{
    AUTO_FREE char *parsed = NULL;
    if (origin_parse(text, &parsed, err) < 0)
        return -1;
    return add_once(origins, json_string(parsed));
}

static int add_secret(json_t *ids, char *text, struct error *err)
{
    const char *root = store_root(err);
    AUTO_JSON json_t *secret = NULL;
    if (!root || check_name(text, err) < 0 || secret_read(root, NULL, text, &secret, err) < 0)
        return -1;
    return add_once(ids, json_string(text));
}

static int parse_template(const char *text, char **canonical, struct error *err)
{
    *canonical = streq(text, "host") ? xstrdup(text) : catalog_name(text, err);
    return *canonical ? 0 : -1;
}

/* How each option becomes a setting. */
static const struct setting {
    const char *option, *flag; /* without a flag, it is not held against an existing sandbox */
    const char *section, *key;
    json_t *(*collection)(void); /* for a repeated option, with `add`; others are stored as they are */
    int (*add)(json_t *collection, char *text, struct error *err);
    unsigned needs;
    int (*parse)(const char *text, char **canonical, struct error *err); /* for a single text */
    int (*parse_number)(const char *text, json_t **number, struct error *err);
} settings[] = {
    {"template", "--template", NULL, "template", .parse = parse_template},
    {"placement", "--on", NULL, "placement"},
    {"mount", "--mount", NULL, "mounts", json_array, add_mount, PROVIDES_MOUNTS},
    {"env", "--env", NULL, "env"},
    {"ttl_ms", "--ttl", NULL, "ttl_ms"},
    {"nested", "--nested", NULL, "nested", .needs = PROVIDES_NESTING},
    {"runtime_class", "--runtime-class", NULL, "runtime_class", .needs = PROVIDES_RUNTIME_CLASS},
    {"net", "--net", "network", "mode", .needs = PROVIDES_POLICY},
    {"allow", "--allow", "network", "allow", json_array, add_rule, PROVIDES_POLICY},
    {"public_only", NULL, "network", "public_only", json_array, add_rule},
    {"deny", "--deny", "network", "deny", json_array, add_rule, PROVIDES_POLICY},
    {"host_port", "--host-port", "network", "host_ports", json_array, add_host_port},
    {"add_host", "--add-host", "network", "hosts", json_object, add_pin},
    {"secret", "--secret", NULL, "secrets", json_array, add_secret},
    {"embed_origin", "--embed-origin", NULL, "embed_origins", json_array, add_embed_origin},
    {"computer", "--file", NULL, "computer"},
    {"computer_file", NULL, NULL, "computer_file"},
    {"lease_ms", NULL, NULL, "lease_ms"},
    {"keep_work", NULL, NULL, "keep_work"},
    {"labels", "labels", NULL, "labels"},
    {"spare", NULL, NULL, "spare"},
    {"e2b", NULL, NULL, "e2b"},
    {"served", NULL, NULL, "served"},
    {"programs", NULL, NULL, "programs"},
    {"public_url", "--public-url", NULL, "public_url", .parse = origin_parse_public},
    {"memory", "--memory", "limits", "memory", .needs = PROVIDES_LIMITS, .parse_number = limit_parse_memory},
    {"cpus", "--cpus", "limits", "cpus", .needs = PROVIDES_LIMITS, .parse_number = limit_parse_cpus},
    {"pids", "--pids", "limits", "pids", .needs = PROVIDES_LIMITS, .parse_number = limit_parse_pids},
};

static json_t *setting_in(const json_t *config, const struct setting *setting)
{
    return json_object_get(setting->section ? json_object_get(config, setting->section) : config,
                           setting->key);
}

static int apply(const struct setting *setting, json_t *option, json_t *config, struct error *err)
{
    AUTO_FREE char *canonical = NULL;
    json_t *number = NULL;
    if ((setting->parse && setting->parse(json_string_value(option), &canonical, err) < 0) ||
        (setting->parse_number && setting->parse_number(json_string_value(option), &number, err) < 0))
        return error_prefix(err, "%s %s", setting->flag, json_string_value(option));
    AUTO_JSON json_t *value = setting->add ? setting->collection()
                              : canonical  ? json_string(canonical)
                                           : number ?: json_incref(option);
    for (size_t i = 0; setting->add && i < json_array_size(option); i++) {
        AUTO_FREE char *text = json_to_bytes(json_array_get(option, i));
        if (setting->add(value, text, err) < 0)
            return error_prefix(err, "%s %s", setting->flag ?: setting->option,
                                json_string_value(json_array_get(option, i)));
    }
    if (setting->section && !json_object_get(config, setting->section))
        json_object_set_new(config, setting->section, json_object());
    return json_object_set(setting->section ? json_object_get(config, setting->section) : config,
                           setting->key, value);
}

static int check_provided(const struct placement *placement, const struct setting *setting, struct error *err)
{
    if (!(setting->needs & ~placement->provides))
        return 0;
    fail(err, ERR_UNAVAILABLE, "%s cannot be enforced by the %s placement", setting->flag, placement->name);
    return error_hint(err, "leave %s out", setting->flag);
}

int config_from_options(const json_t *options, json_t **wanted, struct error *err)
{
    const struct placement *placement = placement_find(json_get_string(options, "placement", "local"), err);
    if (!placement)
        return -1;
    if (!streq(json_get_string(options, "template", "host"), "host") &&
        !(placement->provides & (PROVIDES_IMAGES | PROVIDES_OWN_IMAGES))) {
        fail(err, ERR_UNAVAILABLE, "the %s placement cannot run a --template: it has its own files",
             placement->name);
        return error_hint(err, "leave --template out");
    }

    AUTO_JSON json_t *config = json_object();
    FOR_EACH(setting, settings) {
        json_t *option = json_object_get(options, setting->option);
        if (option &&
            (check_provided(placement, setting, err) < 0 || apply(setting, option, config, err) < 0))
            return -1;
    }
    if (json_object_get(options, "allow") && streq(json_get_string(options, "net", ""), "none")) {
        fail(err, ERR_INVALID_ARGUMENT, "with --net none, no --allow rule can ever match");
        return error_hint(err, "leave --net out, and only what --allow names can be reached");
    }
    if (config_check_variables(config, err) < 0)
        return -1;
    *wanted = TAKE(config);
    return 0;
}

int config_check_variables(const json_t *config, struct error *err)
{
    size_t index;
    json_t *part;
    AUTO_JSON json_t *env = json_object();
    json_object_update(env, json_object_get(json_object_get(config, "image"), "env"));
    json_array_foreach(json_object_get(config, "kits"), index, part)
        json_object_update(env, json_object_get(part, "env"));
    json_object_update(env, json_object_get(config, "env"));
    if (variables_check_size(env, err) < 0)
        return -1;
    json_array_foreach(json_object_get(json_object_get(config, "computer"), "apps"), index, part) {
        AUTO_JSON json_t *of_app = json_copy(env);
        json_object_update(of_app, json_object_get(part, "env"));
        if (variables_check_size(of_app, err) < 0)
            return error_prefix(err, "app \"%s\"", json_get_string(part, "name", ""));
    }
    return 0;
}

json_t *config_complete(const char *name, json_t *wanted)
{
    json_t *config = json_pack("{s:i, s:s, s:I, s:s, s:s, s:b, s:[], s:{}, s:{s:s, s:{}, s:[]}}", "version",
                               CONFIG_VERSION, "name", name, "created", (json_int_t)time(NULL), "template",
                               "host", "placement", "local", "nested", false, "mounts", "env", "network",
                               "mode", "public", "hosts", "host_ports");
    if (json_object_get(json_object_get(wanted, "network"), "allow"))
        json_object_set_new(json_object_get(config, "network"), "mode", json_string("allowlist"));
    json_object_update_recursive(config, wanted);
    return config;
}

/* The part of `wanted` that `have` lacks, to be freed, or NULL. Variables are named without their values. */
static char *difference(json_t *wanted, const json_t *have)
{
    const char *key;
    json_t *item;
    if (json_is_object(wanted)) {
        json_object_foreach(wanted, key, item)
            if (!json_equal(item, json_object_get(have, key)))
                return xasprintf("%s is %s", key, json_object_get(have, key) ? "different" : "not set");
        return NULL;
    }
    size_t index;
    json_array_foreach(wanted, index, item) {
        if (json_array_has(have, item))
            continue;
        if (json_object_get(item, "target"))
            return xasprintf("it lacks %s:%s:%s", json_get_string(item, "source", ""),
                             json_get_string(item, "target", ""),
                             json_get_bool(item, "writable") ? "rw" : "ro");
        AUTO_FREE char *text = json_dumps(item, JSON_ENCODE_ANY);
        return xasprintf("it lacks %s", text);
    }
    if (json_is_array(wanted) || json_equal(wanted, have))
        return NULL;
    AUTO_FREE char *old = json_dumps(have, JSON_ENCODE_ANY);
    AUTO_FREE char *new = json_dumps(wanted, JSON_ENCODE_ANY);
    return xasprintf("it has %s, not %s", old ?: "none", new);
}

int config_hint_at_change(const json_t *config, const char *flag, struct error *err)
{
    const char *name = json_get_string(config, "name", "");
    if (streq(flag, "--allow") || streq(flag, "--deny"))
        return error_hint(err, "leave %s out, and add the rule with: hutch net %s %s RULE", flag, flag + 2,
                          name);
    const struct placement *placement =
        placement_find(json_get_string(config, "placement", ""), &(struct error){0});
    bool can_snapshot = placement && (placement->provides & PROVIDES_COPIES) && !streq(flag, "--template") &&
                        !streq(flag, "--on");
    if (!can_snapshot)
        return error_hint(err, "leave %s out, or choose another name; `hutch cp` copies files out and in",
                          flag);
    return error_hint(err,
                      "leave %s out, or choose another name. To take the files along, run `hutch snapshot %s "
                      "TEMPLATE`, and start the new one with --template TEMPLATE",
                      flag, name);
}

int config_satisfies(const json_t *config, const json_t *wanted, struct error *err)
{
    const char *name = json_get_string(config, "name", "");
    FOR_EACH(setting, settings) {
        json_t *value = setting_in(wanted, setting);
        AUTO_FREE char *what = value && setting->flag ? difference(value, setting_in(config, setting)) : NULL;
        if (what) {
            fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" exists with another %s: %s", name, setting->flag,
                 what);
            return config_hint_at_change(config, setting->flag, err);
        }
    }
    return 0;
}

bool config_find_option(json_t *config, const char *flag, json_t **section, const char **key)
{
    FOR_EACH(setting, settings) {
        if (setting->flag && streq(setting->flag, flag)) {
            *section = setting->section ? json_object_get(config, setting->section) : config;
            *key = setting->key;
            return true;
        }
    }
    return false;
}

int config_check_enforced(const json_t *config, struct error *err)
{
    const struct placement *placement = placement_find(json_get_string(config, "placement", "local"), err);
    if (!placement)
        return -1;
    AUTO_JSON json_t *nothing = json_object();
    AUTO_JSON json_t *defaults = config_complete("", nothing);
    FOR_EACH(setting, settings) {
        const json_t *value = setting_in(config, setting);
        if (value && !json_equal(value, setting_in(defaults, setting)) &&
            check_provided(placement, setting, err) < 0)
            return -1;
    }
    return 0;
}
