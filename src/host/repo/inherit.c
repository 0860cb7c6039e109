#include "host/repo/inherit.h"

#include "host/sandbox/config.h"
#include "lib/base/text.h"
#include "model/network/rule.h"

typedef bool match_fn(const json_t *item, const void *wanted);

/* Returns how many it took out. */
static size_t remove_matching(json_t *array, match_fn *matches, const void *wanted)
{
    size_t before = json_array_size(array);
    for (size_t i = before; i-- > 0;)
        if (matches(json_array_get(array, i), wanted))
            json_array_remove(array, i);
    return before - json_array_size(array);
}

static bool is_in(const json_t *item, const void *array)
{
    return json_array_has(array, item);
}

static bool is_not_in(const json_t *item, const void *array)
{
    return !json_array_has(array, item);
}

static bool has_target_in(const json_t *mount, const void *targets)
{
    return json_array_has(targets, json_object_get(mount, "target"));
}

static bool has_same_target(const json_t *mount, const void *other)
{
    return json_equal(json_object_get(mount, "target"), json_object_get(other, "target"));
}

/* A mount goes by either of its paths, and a kit by its name or folder. */
static bool goes_by(const json_t *item, const void *names)
{
    static const char *const members[] = {"target", "source", "name", "path"};
    FOR_EACH(member, members)
        if (json_array_has(names, json_object_get(item, *member)))
            return true;
    AUTO_JSON json_t *number = json_sprintf("%lld", (long long)json_integer_value(item));
    return json_array_has(names, json_is_integer(item) ? number : item);
}

json_t *inherit_options(const json_t *config, const json_t *settings)
{
    static const char *const its_own[] = {"created",          "created_ms", "image", "artifacts", "throwaway",
                                          "lease_ms",         "keep_work",  "kept",  "made_for",  "spare",
                                          "forked_repository"};
    json_t *kept = json_deep_copy(config);
    FOR_EACH(key, its_own)
        json_object_del(kept, *key);
    remove_matching(json_object_get(kept, "mounts"), has_target_in, json_object_get(settings, "mounted"));
    return kept;
}

const char *unset_value(const char *text, const char *option)
{
    const char *rest = after_prefix(text, option);
    return !rest || !*rest ? rest : *rest == '=' && rest[1] ? rest + 1 : NULL;
}

/* The value as it was typed, and as it would be stored. */
static json_t *spellings(const char *value)
{
    struct rule rule;
    AUTO_FREE char *path = realpath(value, NULL);
    json_t *names = json_pack("[o, o]", json_bytes(value), json_bytes(path ?: value));
    if (rule_parse(value, &rule, &(struct error){0}) == 0)
        json_array_append_new(names, json_string(rule.text));
    return names;
}

static bool take_out(json_t *section, const char *key, const char *value)
{
    json_t *held = json_object_get(section, key);
    if (value) {
        AUTO_JSON json_t *names = spellings(value);
        return json_object_del(held, value) == 0 || remove_matching(held, goes_by, names) > 0;
    }
    if (json_is_array(held))
        return json_array_size(held) > 0 && json_array_clear(held) == 0;
    if (json_is_object(held))
        return json_object_size(held) > 0 && json_object_clear(held) == 0;
    return !json_is_false(held) && json_object_del(section, key) == 0;
}

int inherit_unset(json_t *kept, const char *text, struct error *err)
{
    const char *equals = strchr(text, '='), *key = "kits";
    AUTO_FREE char *flag = xasprintf("--%.*s", (int)strcspn(text, "="), text);
    json_t *section = kept;
    if (streq(flag, "--net") || streq(flag, "--template") || streq(flag, "--on") || streq(flag, "--agent")) {
        fail(err, ERR_INVALID_ARGUMENT, "--unset %s: a sandbox cannot be without one", text);
        return error_hint(err, "give %s the value that you want", flag);
    }
    if (!streq(flag, "--kit") && !config_find_option(kept, flag, &section, &key)) {
        fail(err, ERR_INVALID_ARGUMENT, "--unset %.200s: that is not an option of a sandbox", text);
        return error_hint(err, "write it without dashes, as in --unset memory or --unset allow=example.com");
    }
    if (take_out(section, key, equals ? equals + 1 : NULL))
        return 0;
    fail(err, ERR_NOT_FOUND, "--unset %.200s: the sandbox has no such %s", text, flag);
    return error_hint(err, "see what it has with `hutch status %s`", json_get_string(kept, "name", ""));
}

static void merge(json_t *kept, json_t *wanted)
{
    const char *key;
    json_t *value, *item;
    json_object_foreach(wanted, key, value) {
        json_t *held = json_object_get(kept, key);
        size_t index;
        if (json_is_object(value) && json_is_object(held))
            merge(held, value);
        else if (!json_is_array(value) || !json_is_array(held))
            json_object_set(kept, key, value);
        else
            json_array_foreach(value, index, item)
                if (!json_array_has(held, item))
                    json_array_append(held, item);
    }
}

static json_t *rules(const json_t *config, const char *list)
{
    return json_object_get(json_object_get(config, "network"), list);
}

json_t *inherit_merge(const json_t *kept, const json_t *options, struct error *err)
{
    AUTO_JSON json_t *wanted = NULL;
    if (config_from_options(options, &wanted, err) < 0)
        return NULL;
    if (rules(wanted, "allow") && !json_object_get(options, "net") &&
        streq(json_get_string(json_object_get(kept, "network"), "mode", ""), "none")) {
        fail(err, ERR_INVALID_ARGUMENT, "the sandbox has --net none, where no --allow rule can ever match");
        error_hint(err, "leave --allow out. With --net allowlist, the sandbox can reach that and the allow "
                        "rules that it has kept");
        return NULL;
    }
    AUTO_JSON json_t *config = json_deep_copy(kept);
    size_t index;
    json_t *mount;
    json_array_foreach(json_object_get(wanted, "mounts"), index, mount)
        remove_matching(json_object_get(config, "mounts"), has_same_target, mount);
    remove_matching(rules(config, "public_only"), is_not_in, rules(config, "allow"));
    remove_matching(rules(config, "public_only"), is_in, rules(wanted, "allow"));
    /* As for any new sandbox, --allow without --net means that nothing else is allowed. */
    if (rules(wanted, "allow"))
        json_object_set_new(json_object_get(config, "network"), "mode", json_string("allowlist"));
    merge(config, wanted);
    json_object_del(config, "kits");
    if (json_array_size(rules(config, "allow")) > RULES_MAX ||
        json_array_size(rules(config, "deny")) > RULES_MAX) {
        fail(err, ERR_TOO_LARGE, "with the rules that it keeps, a list has more than %d", RULES_MAX);
        return NULL;
    }
    return config_check_enforced(config, err) < 0 ? NULL : TAKE(config);
}

void inherit_note_network(json_t *settings, const json_t *config)
{
    const char *mode = json_get_string(json_object_get(config, "network"), "mode", "public");
    json_object_set_new(settings, "restricted",
                        json_boolean(streq(mode, "none") || streq(mode, "allowlist") ||
                                     json_array_size(rules(config, "deny")) > 0));
}

int inherit_check_network(const json_t *settings, const json_t *arguments, struct error *err)
{
    if (!json_get_bool(settings, "restricted") || json_object_get(arguments, "net") ||
        json_object_get(arguments, "allow"))
        return 0;
    fail(err, ERR_INVALID_ARGUMENT,
         "the repository's last sandbox had a restricted network, and its rules were removed with it");
    return error_hint(err, "say what the new one may reach, with --allow, or with --net and any --deny");
}
