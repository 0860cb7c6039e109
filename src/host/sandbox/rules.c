#include "host/sandbox/rules.h"

#include "host/placement/placement.h"
#include "host/sandbox/config.h"
#include "lib/base/reserve.h"
#include "lib/base/text.h"
#include "model/network/rule.h"

int rules_change(const json_t *config, const char *action, const json_t *arguments, json_t **changed,
                 struct error *err)
{
    const struct placement *placement = placement_find(json_get_string(config, "placement", "local"), err);
    if (!placement)
        return -1;
    if (!(placement->provides & PROVIDES_POLICY)) {
        fail(err, ERR_UNAVAILABLE, "network rules cannot be enforced by the %s placement", placement->name);
        return error_hint(err, "it keeps its own network: restrict that instead");
    }
    AUTO_JSON json_t *copy = json_deep_copy(config);
    json_t *network = json_object_get(copy, "network");
    int status = streq(action, "set")
                     ? network_set_rules(network, arguments, err)
                     : network_edit_rules(network, action, json_get_string(arguments, "rule", ""),
                                          json_get_bool(arguments, "public_only"), err);
    if (status < 0) {
        if (err->code == ERR_NOT_FOUND)
            error_hint(err, "hutch net ls %s", json_get_string(config, "name", ""));
        return -1;
    }
    *changed = TAKE(copy);
    return 0;
}

static const json_t *list_in(const json_t *config, const char *key)
{
    return json_object_get(json_object_get(config, "network"), key);
}

static bool has_all(const json_t *list, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(wanted); i++)
        if (!json_array_has(list, json_array_get(wanted, i)))
            return false;
    return true;
}

bool rules_only_narrow(const json_t *config, const json_t *changed)
{
    const json_t *allowed = list_in(changed, "allow"), *public_only = list_in(config, "public_only");
    for (size_t i = 0; i < json_array_size(public_only); i++) {
        const json_t *rule = json_array_get(public_only, i);
        if (json_array_has(allowed, rule) && !json_array_has(list_in(changed, "public_only"), rule))
            return false;
    }
    return has_all(list_in(config, "allow"), allowed) &&
           has_all(list_in(changed, "deny"), list_in(config, "deny"));
}

int rules_reserve(int dir_fd, struct error *err)
{
    return reserve_room(dir_fd, CONFIG_FILE, err);
}

int rules_store(int dir_fd, const json_t *config, struct error *err)
{
    return reserve_write_json(dir_fd, CONFIG_FILE, config, true, err);
}
