#include "host/sandbox/rules.h"

#include "lib/base/text.h"
#include "model/arguments.h"
#include "model/network/rule.h"
#include "model/placement.h"

int rules_after(const struct site *site, const char *operation, const json_t *arguments,
                struct network_config *network, struct error *err)
{
    RECORD_FROM(args_net_allow, one, arguments);
    RECORD_FROM(args_net_set, all, arguments);
    *network = site->settings->network;
    if (!site_provides(site, PROVIDES_POLICY)) {
        fail(err, ERR_UNAVAILABLE, "network rules cannot be enforced by the %s placement",
             site_kind(site)->name);
        return error_hint(err, "it keeps its own network: restrict that instead");
    }
    int result =
        streq(operation, "net_set")
            ? network_replace_rules(network, all.allow, all.deny, all.public_only, err)
            : network_change_rule(network, operation + strlen("net_"), one.rule, one.public_only, err);
    return result < 0 && err->code == ERR_NOT_FOUND ? error_hint(err, "hutch net ls %s", site->name) : result;
}

int rules_store_change(const struct site *site, const char *operation, const json_t *arguments,
                       struct error *err)
{
    struct config changed = *site->settings;
    int result =
        rules_after(site, operation, arguments, &changed.network, err) ?: site_change(site, &changed, err);
    record_clear(&changed.network);
    return result;
}

static bool has_all(const char *const *list, const char *const *wanted)
{
    for (; wanted && *wanted; wanted++)
        if (!strv_has(list, *wanted))
            return false;
    return true;
}

bool rules_only_narrow(const struct network_config *before, const struct network_config *after)
{
    for (const char *const *rule = before->public_only; rule && *rule; rule++)
        if (strv_has(after->allow, *rule) && !strv_has(after->public_only, *rule))
            return false;
    return has_all(before->allow, after->allow) && has_all(after->deny, before->deny);
}

bool rules_reflect(const struct site *site, const char *operation, const json_t *arguments)
{
    struct error err;
    AUTO_RECORD struct network_config after = {0};
    const struct network_config *now = &site->settings->network;
    if (rules_after(site, operation, arguments, &after, &err) < 0)
        return err.code == ERR_NOT_FOUND;
    return rules_only_narrow(now, &after) && rules_only_narrow(&after, now);
}
