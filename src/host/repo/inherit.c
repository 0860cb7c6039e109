#include "host/repo/inherit.h"

#include "host/sandbox/config.h"
#include "lib/base/text.h"
#include "model/network/rule.h"
#include "model/options/options.h"

/* A mount goes by either of its paths, and a kit by its name or folder. */
static bool goes_by(const json_t *item, const json_t *names)
{
    static const char *const members[] = {"target", "source", "name", "path"};
    FOR_EACH(member, members)
        if (json_array_has(names, json_object_get(item, *member)))
            return true;
    AUTO_JSON json_t *number = json_sprintf("%lld", (long long)json_integer_value(item));
    return json_array_has(names, json_is_integer(item) ? number : item);
}

json_t *inherit_options(const struct config *config, const struct repo_settings *settings)
{
    struct config kept = *config;
    AUTO_FREE struct mount_config *mounts = kept.mounts.items =
        xcalloc(config->mounts.count + 1, sizeof(*mounts));
    kept.mounts.count = 0;
    FOR_EACH_ITEM(mount, config->mounts)
        if (!settings || !strv_has(settings->mounted, mount->target))
            mounts[kept.mounts.count++] = *mount;
    return config_select(&kept, OPTION_TO_SUCCESSOR);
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
    if (rule_parse(value, &rule, IGNORE_ERROR) == 0)
        json_array_append_new(names, json_string(rule.text));
    return names;
}

static bool take_out(json_t *section, const char *key, const char *value)
{
    json_t *held = json_object_get(section, key);
    if (value) {
        AUTO_JSON json_t *names = spellings(value);
        size_t before = json_array_size(held);
        for (size_t i = before; i-- > 0;)
            if (goes_by(json_array_get(held, i), names))
                json_array_remove(held, i);
        return json_object_del(held, value) == 0 || json_array_size(held) < before;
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

/* Takes out of `kept` what `wanted` overrides, where merging would add to it. */
static void give_way(struct config *kept, const struct config *wanted)
{
    size_t count = 0;
    FOR_EACH_ITEM(mount, kept->mounts) {
        bool stays = true;
        FOR_EACH_ITEM(other, wanted->mounts)
            stays &= !streq(mount->target, other->target);
        if (stays)
            kept->mounts.items[count++] = *mount;
    }
    kept->mounts.count = count;
    kept->kits.count = 0;
    const char **next = (const char **)kept->network.public_only;
    FOR_EACH_STRING(rule, kept->network.public_only)
        if (strv_has(kept->network.allow, *rule) && !strv_has(wanted->network.allow, *rule))
            *next++ = *rule;
    if (next)
        *next = NULL;
    /* As for any new sandbox, --allow without --net means that nothing else is allowed. */
    if (wanted->network.allow)
        kept->network.mode = "allowlist";
}

json_t *inherit_merge(const json_t *kept, const json_t *options, struct error *err)
{
    AUTO_JSON json_t *wanted = NULL;
    if (config_from_options(options, &wanted, err) < 0)
        return NULL;
    RECORD_FROM(config, old, kept);
    RECORD_FROM(config, new, wanted);
    if (new.network.allow && !json_object_get(options, "net") && streq(old.network.mode, "none")) {
        fail(err, ERR_INVALID_ARGUMENT, "the sandbox has --net none, where no --allow rule can ever match");
        error_hint(err, "leave --allow out. With --net allowlist, the sandbox can reach that and the allow "
                        "rules that it has kept");
        return NULL;
    }
    give_way(&old, &new);
    AUTO_JSON json_t *config = inherit_options(&old, NULL);
    merge(config, wanted);
    RECORD_FROM(config, merged, config);
    if (strv_length(merged.network.allow) > RULES_MAX || strv_length(merged.network.deny) > RULES_MAX) {
        fail(err, ERR_TOO_LARGE, "with the rules that it keeps, a list has more than %d", RULES_MAX);
        return NULL;
    }
    return config_check_enforced(config, err) < 0 ? NULL : TAKE(config);
}

bool inherit_is_restricted(const struct network_config *network)
{
    return streq(network->mode, "none") || streq(network->mode, "allowlist") ||
           strv_length(network->deny) > 0;
}
