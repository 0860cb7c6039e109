#include "host/server/core/policy.h"

#include "host/catalog/catalog.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "host/server/core/server.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "model/options/options.h"

enum {
    OPTIONS_MAX = 1 << 20 /* they are stored, and every request for the sandbox parses them in our loop */
};

/* The first of a list, or the one value, that callers may not have; or NULL. */
static const json_t *find_refused(const struct param *param, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!allowances_admit(param, json_array_get(value, i)))
            return json_array_get(value, i);
    bool is_nothing = json_is_false(value) || (json_is_object(value) && json_object_size(value) == 0);
    return is_nothing || json_is_array(value) || allowances_admit(param, value) ? NULL : value;
}

static int check_value(const struct param *param, const json_t *value, struct error *err)
{
    const json_t *refused = find_refused(param, value);
    if (!refused)
        return 0;
    bool value_matters = param->trust == TRUST_LISTED || param->trust == TRUST_ADDRESSES;
    const char *text = value_matters ? json_string_value(refused) : NULL;
    fail(err, ERR_DENIED, "a remote caller cannot use %s%s%.300s", param->name, text ? " " : "", text ?: "");
    return error_hint(err, "%s", param->remedy ?: "leave it out");
}

static int refuse_sandbox(const char *name, const char *privilege, const char *remedy, struct error *err)
{
    fail(err, ERR_DENIED, "sandbox \"%s\" has %s, which remote callers may not use", name, privilege);
    return error_hint(err, "%s", remedy ?: "use another sandbox; its owner can use this one with `hutch`");
}

/* Refuses a stored configuration that has what a caller could not have given. */
static int check_privileges(const struct site *site, struct error *err)
{
    AUTO_JSON json_t *config = record_write(&config_record, site->settings);
    FOR_EACH_SETTING(row)
    {
        const json_t *value = setting_in(config, row);
        if (value && !(row->traits & OPTION_OPEN) && find_refused(row, value))
            return refuse_sandbox(site->name, row->privilege ?: row->key,
                                  row->trust == TRUST_LISTED ? row->remedy : NULL, err);
    }
    return 0;
}

int policy_check_sandbox(const char *name, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if ((site_open(&site, name, false, err) < 0 || site_load(&site, err) < 0) && err->code != ERR_NOT_FOUND)
        return server.is_trusted ? 0 : -1;
    if (site.settings->spare)
        return fail(err, ERR_DENIED, "sandbox \"%s\" waits in a pool, and is nobody's yet", name);
    /* It passed when it was made, so all that it has gained since, the operator gave it. */
    if (server.is_trusted || site.settings->served)
        return 0;
    AUTO_JSON json_t *own_secrets = secret_ids(site.state_root, name);
    if (json_array_size(own_secrets) > 0)
        return refuse_sandbox(name, "a secret of its own", NULL, err);
    return site.is_loaded ? check_privileges(&site, err) : 0;
}

static bool reach_is_fixed(void)
{
    RECORD_FROM(args_sandbox_options, defaults, server.defaults);
    return defaults.allow || !streq(defaults.net ?: "public", "public");
}

static int refuse_fixed(const char *what, struct error *err)
{
    return fail(err, ERR_DENIED, "the operator of this server has fixed %s for every sandbox", what);
}

static int add_default_variables(json_t *given, json_t *defaults, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_update_missing(given, defaults);
    json_object_foreach(defaults, name, value)
        if (!server.is_trusted && !json_equal(json_object_get(given, name), value))
            return refuse_fixed(name, err);
    return 0;
}

/* Lists and variables add up. Of other options, a caller may choose only the template. */
static int add_defaults(const char *name, json_t *arguments, struct error *err)
{
    const char *option;
    json_t *value;
    json_object_foreach(server.defaults, option, value) {
        json_t *given = json_object_get(arguments, option);
        /* One that exists has the template that was chosen for it. */
        if (streq(option, "template") && name && sandbox_check_absent(name, IGNORE_ERROR) < 0)
            continue;
        if (!given)
            json_object_set_new(arguments, option, json_deep_copy(value));
        else if (json_is_array(given))
            json_array_extend(given, value);
        else if (json_is_object(given) && add_default_variables(given, value, err) < 0)
            return -1;
        else if (!json_is_object(given) && !json_equal(given, value) && !streq(option, "template") &&
                 !server.is_trusted)
            return refuse_fixed(option, err);
    }
    return 0;
}

static int check_creation(json_t *arguments, struct error *err)
{
    RECORD_FROM(args_sandbox_options, given, arguments);
    if (reach_is_fixed() && (given.allow || streq(given.net ?: "", "public")))
        return refuse_fixed("what can be reached", err);
    /* A name that the caller controls could lead anywhere. */
    if (given.allow && !server.args.allow_private)
        json_object_set_new(arguments, "public_only", json_from_strv((char *const *)given.allow));
    return json_object_set_new(arguments, "served", json_true());
}

static int check_rule_removal(struct error *err)
{
    RECORD_FROM(args_sandbox_options, defaults, server.defaults);
    return defaults.allow || defaults.deny || defaults.net ? refuse_fixed("the network's rules", err) : 0;
}

static int check_new_rule(const char *rule, struct error *err)
{
    AUTO_JSON json_t *value = json_bytes(rule);
    return reach_is_fixed() ? refuse_fixed("what can be reached", err)
                            : check_value(param_find(sandbox_options, "allow"), value, err);
}

static bool has_all(const char *const *list, const char *const *wanted)
{
    FOR_EACH_STRING(rule, wanted)
        if (!strv_has(list, *rule))
            return false;
    return true;
}

/* As the removals and additions that would have the same effect. */
static int check_rule_replacement(const json_t *arguments, struct error *err)
{
    RECORD_FROM(args_net_set, set, arguments);
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, set.name, err) < 0)
        return -1;
    const struct network_config *old = &site.settings->network;
    if (!(has_all(set.allow, old->allow) && has_all(set.deny, old->deny)) && check_rule_removal(err) < 0)
        return -1;
    FOR_EACH_STRING(rule, set.allow)
        if (!strv_has(old->allow, *rule) && check_new_rule(*rule, err) < 0)
            return -1;
    return 0;
}

static int mark_public_only(json_t *arguments)
{
    return json_object_set_new(arguments, "public_only", json_boolean(!server.args.allow_private));
}

/* The operator's own sandboxes may start from that image, so not even `force` replaces it. */
static int check_new_template(const char *name, struct error *err)
{
    AUTO_RECORD struct catalog_entry record = {0};
    if (catalog_load(store_root(err), name, &record, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    fail(err, ERR_ALREADY_EXISTS, "there is an image \"%s\", and a remote caller cannot replace it", name);
    return error_hint(err, "choose another name");
}

static int check_call(const struct operation *operation, json_t *arguments, struct error *err)
{
    if (streq(operation->name, "prune")) {
        fail(err, ERR_DENIED,
             "a remote caller cannot use prune, which reaches sandboxes that are closed to callers");
        return error_hint(err, "the operator can see what it would delete: hutch prune");
    }
    if ((operation->flags & OP_CREATES) && json_dumpb(arguments, NULL, 0, JSON_COMPACT) > OPTIONS_MAX) {
        fail(err, ERR_TOO_LARGE, "a sandbox's options are over %d bytes", OPTIONS_MAX);
        return error_hint(err, "put large values in a file in the sandbox");
    }
    const char *name;
    json_t *value;
    json_object_foreach(arguments, name, value)
        if (check_value(param_find(operation->params, name) ?: param_find(sandbox_options, name), value,
                        err) < 0)
            return -1;
    if (operation->flags & OP_CREATES)
        return check_creation(arguments, err);
    if (streq(operation->name, "net_allow"))
        return check_new_rule(json_get_string(arguments, "rule", ""), err) ?: mark_public_only(arguments);
    if (streq(operation->name, "net_set"))
        return check_rule_replacement(arguments, err) ?: mark_public_only(arguments);
    if (streq(operation->name, "net_rm"))
        return check_rule_removal(err);
    if (streq(operation->name, "fork"))
        return policy_check_sandbox(json_get_string(arguments, "new", ""), err);
    if (streq(operation->name, "snapshot"))
        return check_new_template(json_get_string(arguments, "template", ""), err)
                   ?: json_object_set_new(arguments, "force", json_false());
    return 0;
}

int policy_apply(const struct operation *operation, json_t *arguments, struct error *err)
{
    const char *name = json_get_string(arguments, "name", NULL);
    if (name && !streq(operation->name, "status") && policy_check_sandbox(name, err) < 0)
        return -1;
    /* What a tool is given stays in the sandbox. */
    if (!server.is_trusted && !(operation->flags & OP_AGENT) && check_call(operation, arguments, err) < 0)
        return -1;
    return operation->flags & OP_CREATES ? add_defaults(name, arguments, err) : 0;
}
