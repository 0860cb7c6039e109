/* Only what is listed passes, so a new option is refused until somebody has thought about it. */
#include "server/policy.h"

#include "api/store.h"
#include "base/text.h"
#include "catalog/catalog.h"
#include "recipe/trust.h"
#include "secrets/store.h"
#include "server/server.h"

enum {
    OPTIONS_MAX = 1 << 20 /* they are stored, and every request for the sandbox parses them in our loop */
};

static json_t *mountable; /* {source: writable}, without links */

static bool strip_mode(char *text)
{
    char *mode = strrchr(text, ':');
    bool writable = mode && strcasecmp(mode, ":rw") == 0;
    text[strcspn(text, ":")] = '\0';
    return writable;
}

/* A workload that can write above an allowed folder could put a link in its place. */
static int check_none_below(const json_t *mounts, struct error *err)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        AUTO_FREE char *text = json_to_bytes(json_array_get(mounts, i));
        AUTO_FREE char *outer = strip_mode(text) ? realpath(text, NULL) : NULL;
        const char *source;
        json_t *writable;
        json_object_foreach(mountable, source, writable) {
            const char *rest = outer ? after_prefix(source, outer) : NULL;
            if (!rest || *rest != '/')
                continue;
            fail(err, ERR_INVALID_ARGUMENT, "--allow-mount: %s is in %s, which sandboxes can change", source,
                 outer);
            return error_hint(err, "leave one of the two out, or make the outer one read-only");
        }
    }
    return 0;
}

int policy_load(struct error *err)
{
    mountable = json_object();
    size_t index;
    json_t *item;
    json_array_foreach(json_object_get(server.options, "allow_mount"), index, item) {
        AUTO_FREE char *text = json_to_bytes(item);
        bool writable = strip_mode(text);
        AUTO_FREE char *real = realpath(text, NULL);
        if (!real)
            return fail_errno(err, "--allow-mount: cannot find %s", text);
        json_object_set_new_nocheck(mountable, real, json_boolean(writable));
    }
    return check_none_below(json_object_get(server.options, "allow_mount"), err)
               ?: check_none_below(json_object_get(server.defaults, "mount"), err);
}

/* The folder itself and nothing below it, where a workload could swap a link in after our check. */
static bool may_mount(const char *source, bool writable)
{
    const json_t *allowed = json_object_get(mountable, source);
    return allowed && (json_is_true(allowed) || !writable);
}

static bool is_listed(const char *option, const char *value)
{
    AUTO_JSON json_t *item = json_bytes(value);
    return json_array_has(json_object_get(server.options, option), item);
}

/* By its real path alone: the start resolves it again, and a link on the way could have changed by then. */
static bool allows_mount(const char *value)
{
    AUTO_FREE char *source = xstrdup(value);
    bool writable = strip_mode(source);
    for (size_t end = strlen(source); end > 1 && source[end - 1] == '/';)
        source[--end] = '\0';
    return may_mount(source, writable);
}

static bool allows_secret(const char *id)
{
    return is_listed("allow_secret", id);
}

static bool allows_host_port(const char *port)
{
    return is_listed("allow_host_port", port);
}

static bool allows_placement(const char *placement)
{
    return streq(placement, json_get_string(server.defaults, "placement", "local")) ||
           is_listed("allow_placement", placement);
}

static bool allows_private(const char *value)
{
    return json_get_bool(server.options, "allow_private");
}

static bool allows_rule(const char *rule)
{
    return allows_private(rule) || recipe_check_trust("allow", rule, &(struct error){0}) == 0;
}

static const struct guarded {
    const char *option;
    bool (*allows)(const char *value);
    const char *leave;
} guarded_options[] = {
    {"mount", allows_mount, "--allow-mount (callers must give that folder's real path)"},
    {"secret", allows_secret, "--allow-secret"},
    {"host_port", allows_host_port, "--allow-host-port"},
    {"placement", allows_placement, "--allow-on"},
    {"add_host", allows_private, "--allow-private"},
    {"allow", allows_rule, "--allow-private"},
};

static const char *const free_options[] = {
    "name",         "env",      "ttl_ms",       "lease_ms",     "labels",       "net",
    "deny",         "template", "memory",       "cpus",         "pids",         "live",
    "url",          "size",     "engine",       "profile_id",   "profile_mode", "shared_control",
    "record_video", "folder",   "no_downloads", "embed_origin", "e2b",
};

static int refuse(const char *what, const char *value, const char *leave, struct error *err)
{
    fail(err, ERR_DENIED, "a remote caller cannot use %s%s%.300s", what, value ? " " : "", value ?: "");
    return error_hint(err, "the operator can allow it: hutch serve %s", leave);
}

static int check_option(const char *option, json_t *value, struct error *err)
{
    if (json_is_false(value))
        return 0;
    FOR_EACH(known, free_options)
        if (streq(*known, option))
            return 0;
    FOR_EACH(rule, guarded_options) {
        if (!streq(rule->option, option))
            continue;
        AUTO_JSON json_t *items = json_is_array(value) ? json_incref(value) : json_pack("[O]", value);
        for (size_t i = 0; i < json_array_size(items); i++) {
            AUTO_FREE char *text = json_to_bytes(json_array_get(items, i));
            if (!rule->allows(text))
                return refuse(option, text, rule->leave, err);
        }
        return 0;
    }
    return refuse(option, NULL, "--trust", err);
}

/* The option in a stored configuration that a caller could not have given, or NULL. */
static const char *find_privilege(const json_t *config)
{
    const json_t *network = json_object_get(config, "network");
    size_t index;
    json_t *item;
    json_array_foreach(json_object_get(config, "mounts"), index, item) {
        AUTO_FREE char *source = json_to_bytes(json_object_get(item, "source"));
        if (!source || !may_mount(source, json_get_bool(item, "writable")))
            return "a mount";
    }
    json_array_foreach(json_object_get(config, "secrets"), index, item)
        if (!allows_secret(json_string_value(item) ?: ""))
            return "a secret";
    json_array_foreach(json_object_get(network, "host_ports"), index, item) {
        AUTO_FREE char *port = json_dumps(item, JSON_ENCODE_ANY);
        if (!allows_host_port(port))
            return "a port of the host";
    }
    json_array_foreach(json_object_get(network, "allow"), index, item)
        if (!allows_rule(json_string_value(item) ?: ""))
            return "a private address";
    if (json_object_size(json_object_get(network, "hosts")) > 0 && !allows_private(NULL))
        return "a pinned address";
    if (!allows_placement(json_get_string(config, "placement", "local")))
        return "another placement";
    if (json_get_bool(config, "nested"))
        return "nested namespaces";
    return json_object_get(config, "repository") ? "a repository" : NULL;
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
    const char *privilege = site.config ? find_privilege(site.config) : NULL;
    AUTO_JSON json_t *own_secrets = secret_ids(site.state_root, name);
    if (json_array_size(own_secrets) > 0)
        privilege = "a secret of its own";
    if (!privilege)
        return 0;
    fail(err, ERR_DENIED, "sandbox \"%s\" has %s, which remote callers may not use", name, privilege);
    return error_hint(err, "the operator can allow it: see `hutch serve --help`");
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

/* Lists and variables add up. Of other options, a caller may choose only the template. */
static int add_defaults(json_t *arguments, struct error *err)
{
    const char *option;
    json_t *value;
    json_object_foreach(server.defaults, option, value) {
        json_t *given = json_object_get(arguments, option);
        if (!given)
            json_object_set_new(arguments, option, json_deep_copy(value));
        else if (json_is_array(given))
            json_array_extend(given, value);
        else if (json_is_object(given))
            json_object_update(given, value);
        else if (!json_equal(given, value) && !streq(option, "template") && !server.is_trusted)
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

static int check_rule_change(const char *operation, json_t *arguments, struct error *err)
{
    const char *rule = json_get_string(arguments, "rule", "");
    if (streq(operation, "net_rm"))
        return network_is_fixed() ? refuse_fixed("the network's rules", err) : 0;
    if (reach_is_fixed())
        return refuse_fixed("what can be reached", err);
    if (!allows_rule(rule))
        return refuse("the rule", rule, "--allow-private", err);
    return json_object_set_new(arguments, "public_only", json_boolean(!allows_private(NULL)));
}

/* The operator's own sandboxes may start from that image. */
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
    if (streq(operation->name, "net_allow") || streq(operation->name, "net_rm"))
        return check_rule_change(operation->name, arguments, err);
    if (streq(operation->name, "fork"))
        return policy_check_sandbox(json_get_string(arguments, "new", ""), err);
    if (streq(operation->name, "snapshot"))
        return check_new_template(json_get_string(arguments, "template", ""), err);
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
