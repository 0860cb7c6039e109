/* The variables that the guest's programs get. Of two sources, the later one wins. */
#include "confined/keeper/core/ca_install.h"
#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/kits.h"
#include "confined/keeper/services/services.h"
#include "confined/proxy/egress.h"
#include "confined/proxy/grants.h"
#include "model/options/config.h"

enum {
    UPDATE_MS = 30000
};

json_t *keeper_hello_request(const struct keeper *keeper)
{
    static const char *const proxies[] = {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"};
    const struct config *config = keeper->guest.site.settings;
    static const char local[] = "localhost,127.0.0.1,::1";
    json_t *env = json_pack("{s:s, s:s, s:s, s:o}", "NO_PROXY", local, "no_proxy", local, "HUTCH_SANDBOX",
                            keeper->guest.site.name, "HUTCH_CDP_URL",
                            json_sprintf("ws://127.0.0.1:%d/cdp", INSIDE_CDP_PORT));
    FOR_EACH(name, proxies)
        json_object_set_new(env, *name, json_sprintf("http://127.0.0.1:%d", EGRESS_PROXY_PORT));
    if (config->repository)
        json_object_set_new(env, "AWS_EC2_METADATA_DISABLED", json_string("true"));
    ca_add_variables(keeper, env);
    json_object_update_missing(env, config->image ? config->image->env : NULL);
    json_object_del(env, "HOME"); /* an image's is for the user that it would have run as */
    kits_add_variables(keeper, env);
    grants_add_variables(keeper->grants, env);
    json_object_update(env, config->env);
    services_add_variables(env);
    return json_pack("{s:s, s:o}", "op", "hello", "env", env);
}

void keeper_update_environment(struct keeper *keeper)
{
    mux_call(keeper->guest.mux, keeper_hello_request(keeper), UPDATE_MS, NULL, NULL);
}
