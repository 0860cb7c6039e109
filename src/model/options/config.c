#include "model/options/config.h"

#include "lib/base/text.h"
#include "lib/base/variables.h"
#include "model/network/destination.h"
#include "model/options/options.h"
#include "model/protocol/guest.h"
#include "model/protocol/launch.h"

json_t *config_select(const struct config *config, unsigned trait)
{
    AUTO_JSON json_t *whole = record_write(&config_record, config);
    json_t *part = json_object();
    FOR_EACH_SETTING(row)
    if ((row->traits & trait) && setting_in(whole, row))
        setting_put(part, row, json_deep_copy(setting_in(whole, row)));
    return part;
}

const struct mount_config *config_mount_around(const struct config *config, const char *target)
{
    const struct mount_config *around = NULL;
    FOR_EACH_ITEM(mount, config->mounts)
        if (!streq(mount->target, target) && path_is_within(target, mount->target) &&
            (!around || strlen(mount->target) > strlen(around->target)))
            around = mount;
    return around;
}

int config_check_inside_port(int port, struct error *err)
{
    if (port == EGRESS_PROXY_PORT || port == INSIDE_CDP_PORT || port == INSIDE_BRIDGE_PORT)
        return fail(err, ERR_INVALID_ARGUMENT, "Hutch itself listens on ports %d, %d and %d inside",
                    EGRESS_PROXY_PORT, INSIDE_CDP_PORT, INSIDE_BRIDGE_PORT);
    return 0;
}

int config_check_variables(const struct config *config, struct error *err)
{
    AUTO_JSON json_t *env = json_object();
    json_object_update(env, config->image ? config->image->env : NULL);
    FOR_EACH_ITEM(kit, config->kits)
        json_object_update(env, kit->env);
    json_object_update(env, config->env);
    if (variables_check_size(env, err) < 0)
        return -1;
    for (size_t i = 0; config->computer && i < config->computer->apps.count; i++) {
        RECORD_FROM(guest_service_start, app, config->computer->apps.items[i].arguments);
        AUTO_JSON json_t *of_app = json_copy(env);
        json_object_update(of_app, app.env);
        if (variables_check_size(of_app, err) < 0)
            return error_prefix(err, "app \"%s\"", app.name);
    }
    return 0;
}

int64_t config_patience_ms(const struct config *config)
{
    int64_t total = config->kits.count > 0 ? KITS_SETUP_MS : 0;
    for (size_t i = 0; config->computer && i < config->computer->apps.count; i++) {
        RECORD_FROM(guest_service_start, app, config->computer->apps.items[i].arguments);
        total += APP_ANSWER_MS + (app.timeout_ms ?: BUILT_IN_START_MS);
    }
    return total;
}
