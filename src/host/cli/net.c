/* hutch net allow, deny, rm and ls. */
#include "host/cli/commands.h"
#include "host/cmdline/output.h"
#include "host/sandbox/client.h"
#include "host/sandbox/keeper_lock.h"
#include "host/sandbox/rules.h"
#include "host/sandbox/store.h"

enum {
    WAIT_SECONDS = 30
};

static void print_rules(const char *label, const char *const *rules)
{
    for (; *rules; rules++)
        output_text("%-11s%s\n", label, *rules);
}

int cli_net_ls(json_t *arguments, struct error *err)
{
    static const char *const none[] = {NULL};
    AUTO_SITE struct site site = SITE_INIT;
    RECORD_FROM(args_net_ls, args, arguments);
    if (site_read(&site, args.name, err) < 0)
        return -1;
    struct network_config network = site.settings->network;
    network.allow = network.allow ?: none;
    network.deny = network.deny ?: none;
    AUTO_JSON json_t *result = record_write(&network_config_record, &network);

    output_text("mode       %s\n", network.mode);
    print_rules("deny", network.deny);
    print_rules("allow", network.allow);
    size_t index;
    json_t *item;
    json_array_foreach(network.host_ports, index, item)
        output_text("host-port  %d\n", (int)json_integer_value(item));
    const char *name;
    json_object_foreach(network.hosts, name, item)
        output_text("add-host   %s:%s\n", name, json_string_value(item) ?: "");
    return output_result(result);
}

/*
 * While a keeper lives, a change goes through it, to take effect. It is asked without the folder's lock,
 * which a snapshot holds for as long as the workload's files take. Otherwise that lock keeps one from
 * starting.
 */
static int change(const char *operation, json_t *arguments, struct error *err)
{
    RECORD_FROM(args_net_rm, args, arguments);
    const char *name = args.name;
    AUTO_SITE struct site site = SITE_INIT;
    if (site_open(&site, name, false, err) < 0)
        return -1;
    bool asked = keeper_is_alive(&site);
    if (asked && client_ask(name, operation, arguments, WAIT_SECONDS * 1000, NULL, err) == 0)
        return 0;
    if (asked && err->code != ERR_UNAVAILABLE) /* as from one that is stopping */
        return -1;

    site_finish(&site);
    if (site_open_locked(&site, name, false, WAIT_SECONDS, asked ? IGNORE_ERROR : err) < 0 ||
        site_load(&site, err) < 0)
        return -1;
    if (keeper_is_alive(&site))
        return asked ? -1 : client_ask(name, operation, arguments, WAIT_SECONDS * 1000, NULL, err);
    return rules_store_change(&site, operation, arguments, err);
}

int cli_net_change(const char *operation, json_t *arguments, struct error *err)
{
    return change(operation, arguments, err) < 0 ? -1 : cli_net_ls(arguments, err);
}
