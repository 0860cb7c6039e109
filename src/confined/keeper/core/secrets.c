#include "confined/keeper/core/secrets.h"

#include "confined/keeper/core/ca_install.h"
#include "confined/proxy/egress.h"
#include "confined/proxy/tunnel.h"
#include "lib/base/log.h"

int keeper_open_secrets(struct keeper *keeper, struct error *err)
{
    const struct site *site = &keeper->guest.site;
    keeper->grants =
        grants_create(site->state_root, site->name, site->dir_fd, json_object_get(site->config, "secrets"));
    egress_set_carrier(keeper->egress, &secret_carrier, keeper->grants);
    int status = grants_load_cas(keeper->grants, err);
    if ((grants_load(keeper->grants, err) | status) == 0)
        return 0;
    /* A secret or CA that cannot be read is a reason not to start, but not to end work that is under way. */
    if (!keeper->respawned)
        return -1;
    log_line("%s", err->message);
    return 0;
}

void handle_secrets_changed(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct error err;
    int status = grants_load(keeper->grants, &err);
    keeper_update_environment(keeper);
    ca_install(keeper);
    egress_cut_outdated(keeper->egress);
    if (status < 0)
        channel_fail(client, &err);
    else
        ca_reply_when_installed(keeper, client, NULL);
}
