/* Only what is listed passes, so a new option is refused until somebody has thought about it. */
#include "host/server/core/policy.h"

#include "host/catalog/catalog.h"
#include "host/sandbox/sandbox.h"
#include "host/sandbox/store.h"
#include "host/secret_store/store.h"
#include "host/server/core/allowances.h"
#include "host/server/core/server.h"
#include "lib/base/text.h"

enum {
    OPTIONS_MAX = 1 << 20 /* they are stored, and every request for the sandbox parses them in our loop */
};

#define SERVE_WITH "the operator can allow it: hutch serve "

static const struct guarded {
    const char *option;
    bool (*allows)(const char *value); /* NULL: never */
    const char *hint;                  /* the narrowest way to have it */
} guarded_options[] = {
    {"mount", allows_mount, SERVE_WITH "--allow-mount DIR (callers must give that folder's real path)"},
    {"secret", allows_secret, SERVE_WITH "--allow-secret ID"},
    {"host_port", allows_host_port, SERVE_WITH "--allow-host-port PORT"},
    {"placement", allows_placement, SERVE_WITH "--allow-on PLACEMENT"},
    {"add_host", allows_private, "the operator can pin that one name: hutch serve --add-host NAME:IP"},
    {"allow", allows_rule, "the operator can give a sandbox that one rule: hutch net allow NAME RULE"},
    {"kit", NULL, "the operator can give every sandbox that kit: hutch serve --kit PATH"},
    {"kit_arg", NULL, "the operator can give it: hutch serve --kit PATH --kit-arg NAME=VALUE"},
    {"nested", NULL, "the operator can give it to every sandbox: hutch serve --nested"},
    {"runtime_class", NULL, "the operator can choose it: hutch serve --runtime-class NAME"},
    {"file", NULL, "the operator can start that sandbox: hutch start -f FILE"},
};

static const char *const free_options[] = {
    "name",         "env",        "ttl_ms",       "lease_ms",       "labels",       "net",    "deny",
    "template",     "memory",     "cpus",         "pids",           "live",         "url",    "size",
    "engine",       "profile_id", "profile_mode", "shared_control", "record_video", "folder", "no_downloads",
    "embed_origin", "e2b",        "keep_work",    "must_be_new",
};

static const struct guarded *find_guard(const char *option)
{
    FOR_EACH(guard, guarded_options)
        if (streq(guard->option, option))
            return guard;
    return NULL;
}

static int refuse(const char *option, const char *value, struct error *err)
{
    const struct guarded *guard = find_guard(option);
    fail(err, ERR_DENIED, "a remote caller cannot use %s%s%.300s", option, value ? " " : "", value ?: "");
    return error_hint(err, "%s", guard ? guard->hint : "leave it out");
}

static int check_option(const char *option, json_t *value, struct error *err)
{
    if (json_is_false(value))
        return 0;
    FOR_EACH(known, free_options)
        if (streq(*known, option))
            return 0;
    const struct guarded *guard = find_guard(option);
    if (!guard || !guard->allows)
        return refuse(option, NULL, err);
    AUTO_JSON json_t *items = json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
    for (size_t i = 0; i < json_array_size(items); i++) {
        AUTO_FREE char *text = json_to_bytes(json_array_get(items, i));
        if (!guard->allows(text))
            return refuse(option, text, err);
    }
    return 0;
}

/* `option` is the one whose --allow- would open the sandbox, or NULL. */
static int refuse_sandbox(const char *name, const char *privilege, const char *option, struct error *err)
{
    fail(err, ERR_DENIED, "sandbox \"%s\" has %s, which remote callers may not use", name, privilege);
    return error_hint(err, "%s",
                      option ? find_guard(option)->hint
                             : "use another sandbox; its owner can use this one with `hutch`");
}

/* Refuses a stored configuration that has what a caller could not have given. */
static int check_privileges(const char *name, const json_t *config, struct error *err)
{
    const json_t *network = json_object_get(config, "network");
    size_t index;
    json_t *item;
    if (json_object_get(config, "repository"))
        return refuse_sandbox(name, "a repository", NULL, err);
    json_array_foreach(json_object_get(config, "mounts"), index, item) {
        AUTO_FREE char *source = json_to_bytes(json_object_get(item, "source"));
        if (!source || !allows_folder(source, json_get_bool(item, "writable")))
            return refuse_sandbox(name, "a mount", "mount", err);
    }
    json_array_foreach(json_object_get(config, "secrets"), index, item)
        if (!allows_secret(json_string_value(item) ?: ""))
            return refuse_sandbox(name, "a secret", "secret", err);
    json_array_foreach(json_object_get(network, "host_ports"), index, item) {
        AUTO_FREE char *port = json_dumps(item, JSON_ENCODE_ANY);
        if (!allows_host_port(port))
            return refuse_sandbox(name, "a port of the host", "host_port", err);
    }
    json_array_foreach(json_object_get(network, "allow"), index, item)
        if (!allows_rule(json_string_value(item) ?: ""))
            return refuse_sandbox(name, "a private address", NULL, err);
    if (json_object_size(json_object_get(network, "hosts")) > 0 && !allows_private(NULL))
        return refuse_sandbox(name, "a pinned address", NULL, err);
    if (!allows_placement(json_get_string(config, "placement", "local")))
        return refuse_sandbox(name, "another placement", "placement", err);
    return json_get_bool(config, "nested") ? refuse_sandbox(name, "nested namespaces", NULL, err) : 0;
}

int policy_check_sandbox(const char *name, struct error *err)
{
    AUTO_SITE struct site site = SITE_INIT;
    if ((site_open(&site, name, false, err) < 0 || site_load(&site, err) < 0) && err->code != ERR_NOT_FOUND)
        return server.is_trusted ? 0 : -1;
    if (json_get_bool(site.config, "spare"))
        return fail(err, ERR_DENIED, "sandbox \"%s\" waits in a pool, and is nobody's yet", name);
    /* It passed when it was made, so all that it has gained since, the operator gave it. */
    if (server.is_trusted || json_get_bool(site.config, "served"))
        return 0;
    AUTO_JSON json_t *own_secrets = secret_ids(site.state_root, name);
    if (json_array_size(own_secrets) > 0)
        return refuse_sandbox(name, "a secret of its own", NULL, err);
    return site.config ? check_privileges(name, site.config, err) : 0;
}

static bool network_is_fixed(void)
{
    return json_object_get(server.defaults, "allow") || json_object_get(server.defaults, "deny") ||
           json_object_get(server.defaults, "net");
}

static bool reach_is_fixed(void)
{
    return json_object_get(server.defaults, "allow") ||
           !streq(json_get_string(server.defaults, "net", "public"), "public");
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
static int add_defaults(json_t *arguments, struct error *err)
{
    const char *option, *name = json_get_string(arguments, "name", NULL);
    json_t *value;
    json_object_foreach(server.defaults, option, value) {
        json_t *given = json_object_get(arguments, option);
        /* One that exists has the template that was chosen for it. */
        if (streq(option, "template") && name && sandbox_check_absent(name, &(struct error){0}) < 0)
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
    const char *option;
    json_t *value;
    if (json_dumpb(arguments, NULL, 0, JSON_COMPACT) > OPTIONS_MAX) {
        fail(err, ERR_TOO_LARGE, "a sandbox's options are over %d bytes", OPTIONS_MAX);
        return error_hint(err, "put large values in a file in the sandbox");
    }
    json_object_foreach(arguments, option, value)
        if (check_option(option, value, err) < 0)
            return -1;
    json_t *rules = json_object_get(arguments, "allow");
    if (reach_is_fixed() && (rules || streq(json_get_string(arguments, "net", ""), "public")))
        return refuse_fixed("what can be reached", err);
    /* A name that the caller controls could lead anywhere. */
    if (rules && !allows_private(NULL))
        json_object_set_new(arguments, "public_only", json_copy(rules));
    return json_object_set_new(arguments, "served", json_true());
}

static int check_rule_removal(struct error *err)
{
    return network_is_fixed() ? refuse_fixed("the network's rules", err) : 0;
}

static int check_new_rule(const char *rule, struct error *err)
{
    if (reach_is_fixed())
        return refuse_fixed("what can be reached", err);
    return allows_rule(rule) ? 0 : refuse("allow", rule, err);
}

/* As the removals and additions that would have the same effect. */
static int check_rule_replacement(const json_t *arguments, struct error *err)
{
    static const char *const lists[] = {"allow", "deny"};
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, json_get_string(arguments, "name", ""), err) < 0)
        return -1;
    const json_t *network = json_object_get(site.config, "network");
    size_t index;
    json_t *rule;
    FOR_EACH(list, lists)
        json_array_foreach(json_object_get(network, *list), index, rule)
            if (!json_array_has(json_object_get(arguments, *list), rule) && check_rule_removal(err) < 0)
                return -1;
    json_array_foreach(json_object_get(arguments, "allow"), index, rule)
        if (!json_array_has(json_object_get(network, "allow"), rule) &&
            check_new_rule(json_string_value(rule), err) < 0)
            return -1;
    return 0;
}

static int mark_public_only(json_t *arguments)
{
    return json_object_set_new(arguments, "public_only", json_boolean(!allows_private(NULL)));
}

/* The operator's own sandboxes may start from that image, so not even `force` replaces it. */
static int check_new_template(const char *name, struct error *err)
{
    AUTO_JSON json_t *record = NULL;
    if (catalog_read(store_root(err), name, &record, err) < 0)
        return err->code == ERR_NOT_FOUND ? 0 : -1;
    fail(err, ERR_ALREADY_EXISTS, "there is an image \"%s\", and a remote caller cannot replace it", name);
    return error_hint(err, "choose another name");
}

static int check_call(const struct operation *operation, json_t *arguments, struct error *err)
{
    if (operation->flags & OP_CREATES)
        return check_creation(arguments, err);
    if (streq(operation->name, "net_allow"))
        return check_new_rule(json_get_string(arguments, "rule", ""), err) ?: mark_public_only(arguments);
    if (streq(operation->name, "net_set"))
        return check_rule_replacement(arguments, err) ?: mark_public_only(arguments);
    if (streq(operation->name, "net_rm"))
        return check_rule_removal(err);
    if (streq(operation->name, "prune")) {
        fail(err, ERR_DENIED,
             "a remote caller cannot use prune, which reaches sandboxes that are closed to callers");
        return error_hint(err, "the operator can see what it would delete: hutch prune");
    }
    if (streq(operation->name, "fork"))
        return policy_check_sandbox(json_get_string(arguments, "new", ""), err);
    if (streq(operation->name, "snapshot"))
        return check_new_template(json_get_string(arguments, "template", ""), err)
                   ?: json_object_set_new(arguments, "force", json_false());
    /* The profile operations take one, and a placement can be any command of the host. */
    json_t *placement = json_object_get(arguments, "placement");
    return placement ? check_option("placement", placement, err) : 0;
}

int policy_apply(const struct operation *operation, json_t *arguments, struct error *err)
{
    const char *name = json_get_string(arguments, "name", NULL);
    if (name && !streq(operation->name, "status") && policy_check_sandbox(name, err) < 0)
        return -1;
    if (!server.is_trusted && check_call(operation, arguments, err) < 0)
        return -1;
    return operation->flags & OP_CREATES ? add_defaults(arguments, err) : 0;
}
