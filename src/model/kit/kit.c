/* Reading kits: what each one is, its variables, rules and ports, and how several are put together. */
#include "lib/base/file.h"
#include "lib/base/strv.h"
#include "lib/base/text.h"
#include "model/kit/kit_internal.h"
#include "model/network/rule.h"
#include "model/operations/trust.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SPEC_MAX = 1 << 20,
    NAME_LENGTH_MAX = 64,
};

static const char *const top_keys[] = {
    "schemaVersion",     "kind",        "name",   "version",     "displayName", "description",
    "sourceURL",         "licenses",    "locked", "security",    "requires",    "args",
    "environment",       "permissions", "ports",  "credentials", "setup",       "volumes",
    "agentInstructions", NULL,
};

static int read_identity(struct kit *kit, const struct node *spec, struct error *err)
{
    const char *version, *kind, *name;
    if (node_expect(spec, NODE_MAP, err) < 0 || field_required(spec, "schemaVersion", &version, err) < 0 ||
        field_required(spec, "kind", &kind, err) < 0)
        return -1;
    if (!streq(version, "2"))
        return node_fail(field(spec, "schemaVersion"), err, "\"schemaVersion\" is %s, and Hutch reads only 2",
                         version);
    if (strcasecmp(kind, "mixin") != 0) {
        node_fail(field(spec, "kind"), err, "\"kind\" is %s, and Hutch runs only mixin kits", kind);
        return error_hint(err, "--template chooses the image");
    }
    if (node_check_keys(spec, top_keys, err) < 0 || field_required(spec, "name", &name, err) < 0)
        return -1;
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (name[length] || length > NAME_LENGTH_MAX || *name == '-' || name[length - 1] == '-')
        return node_fail(field(spec, "name"), err,
                         "\"name\" must be up to %d lower-case letters and digits, with hyphens between them",
                         NAME_LENGTH_MAX);
    json_t *kept = json_string(name);
    kit->name = json_string_value(kept);
    return json_object_set_new(kit->summary, "name", kept);
}

static int read_metadata(struct kit *kit, const struct node *spec, struct error *err)
{
    const struct node *security = field(spec, "security"), *requires = field(spec, "requires");
    const char *version = NULL, *text;
    bool privileged;
    if (field_text(spec, "version", &version, err) < 0 || field_text(spec, "displayName", &text, err) < 0 ||
        field_text(spec, "description", &text, err) < 0 || field_text(spec, "sourceURL", &text, err) < 0 ||
        field_each(kit, spec, "licenses", field_is_text, err) < 0 ||
        field_each(kit, spec, "locked", field_is_text, err) < 0 ||
        node_check_keys(requires, KEYS("agent"), err) < 0 ||
        node_check_keys(security, KEYS("privileged"), err) < 0 ||
        field_bool(security, "privileged", &privileged, err) < 0)
        return -1;
    if (privileged)
        return field_refuse(security, "privileged", "no sandbox has privileges on the host", err);
    if (field(requires, "agent"))
        return field_refuse(spec, "requires", "a sandbox has no base agent", err);
    return version ? json_object_set_new(kit->summary, "version", json_string(version)) : 0;
}

static int read_environment(struct kit *kit, const struct node *spec, struct error *err)
{
    const struct node *environment = field(spec, "environment"), *variables = field(environment, "variables");
    if (node_check_keys(environment, KEYS("variables"), err) < 0 || node_expect(variables, NODE_MAP, err) < 0)
        return -1;
    FOR_EACH_CHILD(variable, variables) {
        if (!is_identifier(variable->key, ""))
            return node_fail(variable, err, "\"%s\" cannot be the name of a variable", variable->key);
        if (variable->kind != NODE_NULL && node_expect(variable, NODE_SCALAR, err) < 0)
            return -1;
        json_object_set_new(kit->env, variable->key, json_string(variable->text ?: ""));
    }
    return 0;
}

/* Whether a kit may have an allow rule. One that the user gave too is the user's. */
static int check_allowed(const struct kit_request *request, const char *rule, struct error *err)
{
    if (request->only_own_rules && !strv_has(request->own_rules, rule))
        fail(err, ERR_DENIED, "allow \"%s\" goes beyond your --allow", rule);
    else if (request->trusted || strv_has(request->own_rules, rule) ||
             trust_check_file(param_find(sandbox_options, "allow"), rule, err) == 0)
        return 0;
    return error_hint(err, "if the kit should reach that, add --allow '%s'", rule);
}

static int add_rule(struct kit *kit, const struct node *item, const char *list, struct error *err)
{
    if (node_expect(item, NODE_SCALAR, err) < 0)
        return -1;
    const char *colon = strrchr(item->text, ':');
    AUTO_FREE char *text =
        xstrndup(item->text, colon && streq(colon, ":*") ? (size_t)(colon - item->text) : strlen(item->text));
    struct rule rule;
    if (rule_parse(text, &rule, err) < 0)
        return error_prefix(err, "%s:%zu: %s \"%.300s\"", item->file, item->line, list, item->text);
    if (streq(list, "allow") && check_allowed(kit->request, rule.text, err) < 0)
        return node_locate(item, err);
    json_t *rules = streq(list, "allow") ? kit->allow : kit->deny;
    if (json_array_size(rules) == RULES_MAX)
        return node_fail(item, err, "\"%s\" has more than %d rules", list, RULES_MAX);
    return json_array_append_new(rules, json_string(rule.text));
}

static int read_allow(struct kit *kit, const struct node *item, struct error *err)
{
    if (!kit->request->offline)
        return add_rule(kit, item, "allow", err);
    node_fail(item, err, "Hutch cannot honour \"allow\": with --net none, no rule can ever match");
    return error_hint(err, "with --net allowlist, only what the kit names can be reached");
}

static int read_deny(struct kit *kit, const struct node *item, struct error *err)
{
    return add_rule(kit, item, "deny", err);
}

static int read_permissions(struct kit *kit, const struct node *spec, struct error *err)
{
    const struct node *permissions = field(spec, "permissions"), *network = field(permissions, "network");
    return node_check_keys(permissions, KEYS("network"), err)
               ?: node_check_keys(network, KEYS("allow", "deny"), err)
               ?: field_each(kit, network, "allow", read_allow, err)
               ?: field_each(kit, network, "deny", read_deny, err);
}

static int read_port(struct kit *kit, const struct node *item, struct error *err)
{
    const char *number, *protocol = "", *name = NULL;
    int64_t port;
    if (node_check_keys(item, KEYS("container", "protocol", "name"), err) < 0 ||
        field_required(item, "container", &number, err) < 0 ||
        field_text(item, "protocol", &protocol, err) < 0 || field_text(item, "name", &name, err) < 0)
        return -1;
    if (parse_integer(number, 1, 65535, &port, err) < 0)
        return error_prefix(err, "%s:%zu: \"container\"", item->file, item->line);
    if (*protocol && strcasecmp(protocol, "tcp") != 0)
        return field_refuse(item, "protocol", "a port is served as a URL, over TCP", err);
    return json_array_append_new(kit->ports, RECORD_JSON(kit_port, .port = port, .name = name));
}

static struct node *load_spec(const struct kit *kit, struct error *err)
{
    AUTO_FREE char *file = xasprintf("%s/spec.yaml", kit->path);
    AUTO_BUF struct buf bytes = {0};
    AUTO_FD int fd = kit_open(kit, "spec.yaml", err);
    if (fd < 0 || read_all(fd, file, SPEC_MAX, &bytes, err) < 0)
        return NULL;
    return yaml_parse(file, bytes.data, bytes.length, err);
}

static int read_spec(struct kit *kit, struct node *spec, struct error *err)
{
    if (read_identity(kit, spec, err) < 0 || kit_apply_arguments(kit, spec, err) < 0 ||
        read_metadata(kit, spec, err) < 0 || read_environment(kit, spec, err) < 0 ||
        read_permissions(kit, spec, err) < 0 || field_each(kit, spec, "ports", read_port, err) < 0 ||
        field_each(kit, spec, "credentials", kit_read_credential, err) < 0 ||
        field_each(kit, spec, "volumes", kit_read_volume, err) < 0)
        return -1;
    return kit_read_setup(kit, spec, err) ?: kit_read_files(kit, err) ?: kit_read_instructions(kit, spec, err);
}

static void add_digest(struct kit *kit)
{
    AUTO_FREE char *settings = json_dumps(kit->summary, JSON_COMPACT);
    AUTO_BUF struct buf hex = {0};
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_update(&kit->digest, strlen(settings), (const uint8_t *)settings);
    sha256_digest(&kit->digest, sizeof(digest), digest);
    FOR_EACH(byte, digest)
        buf_printf(&hex, "%02x", *byte);
    json_object_set_new(kit->summary, "digest", json_string(hex.data));
}

/* `shared` has the members that all kits have in common. */
static int add_kit(json_t *kits, const struct kit *shared, const char *path, struct error *err)
{
    AUTO_FREE char *absolute = realpath(path, NULL);
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = shared->request->paths_are_real ? RESOLVE_NO_SYMLINKS : 0};
    AUTO_FD int dir_fd = absolute ? (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how)) : -1;
    if (dir_fd < 0) {
        fail_errno(err, "cannot open kit %s", path);
        return error_hint(err, "a kit is a folder on this machine, with a spec.yaml in it");
    }
    AUTO_JSON json_t *values = json_object();
    struct kit kit = *shared;
    AUTO_JSON json_t *summary =
        json_pack("{so so so so so}", "env", kit.env = json_object(), "allow", kit.allow = json_array(),
                  "deny", kit.deny = json_array(), "ports", kit.ports = json_array(), "credentials",
                  kit.credentials = json_array());
    kit.path = path;
    kit.dir_fd = dir_fd;
    kit.summary = summary;
    kit.values = values;
    sha256_init(&kit.digest);
    struct node *spec = load_spec(&kit, err);
    int result = spec ? read_spec(&kit, spec, err) : -1;
    node_free(spec);
    if (result < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(kits); i++) {
        RECORD_FROM(kit_config, other, json_array_get(kits, i));
        if (streq(other.name, kit.name))
            return fail(err, ERR_INVALID_ARGUMENT, "two kits are named \"%s\": %s and %s", kit.name,
                        other.path, absolute);
    }
    add_digest(&kit);
    json_object_set_new(summary, "path", json_text(absolute));
    return json_array_append(kits, summary);
}

int kit_plan_build(struct kit_plan *plan, const struct kit_request *request, struct error *err)
{
    AUTO_JSON json_t *unused = json_copy(request->arguments);
    AUTO_JSON json_t *stages = json_array();
    for (int i = 0; i < STAGE_COUNT; i++)
        json_array_append_new(stages, json_array());
    const struct kit shared = {.request = request, .stages = stages, .unused = unused, .data = &plan->data};
    plan->kits = json_array();
    plan->steps = json_array();
    FOR_EACH_STRING(path, request->paths)
        if (add_kit(plan->kits, &shared, *path, err) < 0)
            return -1;
    if (json_object_size(unused) > 0)
        return fail(err, ERR_INVALID_ARGUMENT, "--kit-arg: no kit has an argument \"%s\"",
                    json_object_iter_key(json_object_iter(unused)));
    for (size_t i = 0; i < STAGE_COUNT; i++)
        json_array_extend(plan->steps, json_array_get(stages, i));
    return 0;
}

void kit_plan_clear(struct kit_plan *plan)
{
    json_decref(TAKE(plan->kits));
    json_decref(TAKE(plan->steps));
    buf_clear(&plan->data);
}
