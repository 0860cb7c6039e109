/* hutch net allow, deny, rm and ls. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/rules.h"
#include "host/sandbox/store.h"
#include "lib/base/text.h"

enum {
    WAIT_SECONDS = 30
};

int cli_net_ls(json_t *arguments)
{
    struct error err;
    AUTO_SITE struct site site = SITE_INIT;
    if (site_read(&site, json_get_string(arguments, "name", ""), &err) < 0)
        return output_failure(&err);
    AUTO_JSON json_t *network = json_pack("{s[] s[]}", "allow", "deny");
    json_object_update(network, json_object_get(site.config, "network"));
    if (output_is_json())
        return output_json(network);

    output_text("mode       %s\n", json_get_string(network, "mode", ""));
    static const char *const lists[] = {"deny", "allow"};
    size_t index;
    json_t *item;
    FOR_EACH(list, lists)
        json_array_foreach(json_object_get(network, *list), index, item)
            output_text("%-11s%s\n", *list, json_string_value(item) ?: "");
    json_array_foreach(json_object_get(network, "host_ports"), index, item)
        output_text("host-port  %d\n", (int)json_integer_value(item));
    const char *name;
    json_object_foreach(json_object_get(network, "hosts"), name, item)
        output_text("add-host   %s:%s\n", name, json_string_value(item) ?: "");
    return 0;
}

/*
 * While a keeper lives, it alone writes the configuration. It is asked without the folder's lock, which a
 * snapshot holds for as long as the workload's files take. Otherwise that lock keeps one from starting.
 */
static int change(const char *action, json_t *arguments, struct error *err)
{
    const char *name = json_get_string(arguments, "name", "");
    AUTO_FREE char *operation = xasprintf("net_%s", action);
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open(&site, name, false, err) < 0)
        return -1;
    bool asked = keeper_is_alive(&site);
    if (asked && client_ask(name, operation, arguments, WAIT_SECONDS * 1000, NULL, err) == 0)
        return 0;
    if (asked && err->code != ERR_UNAVAILABLE) /* as from one that is stopping */
        return -1;

    struct error later;
    site_finish(&site);
    if (site_open_locked(&site, name, false, WAIT_SECONDS, asked ? &later : err) < 0 ||
        site_load(&site, err) < 0)
        return -1;
    if (keeper_is_alive(&site))
        return asked ? -1 : client_ask(name, operation, arguments, WAIT_SECONDS * 1000, NULL, err);
    AUTO_JSON json_t *changed = NULL;
    return rules_change(site.config, action, arguments, &changed, err)
               ?: rules_store(site.dir_fd, changed, err);
}

static int change_and_list(const char *action, json_t *arguments)
{
    struct error err;
    return change(action, arguments, &err) < 0 ? output_failure(&err) : cli_net_ls(arguments);
}

int cli_net_allow(json_t *arguments)
{
    return change_and_list("allow", arguments);
}

int cli_net_deny(json_t *arguments)
{
    return change_and_list("deny", arguments);
}

int cli_net_rm(json_t *arguments)
{
    return change_and_list("rm", arguments);
}
