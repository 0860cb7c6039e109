#include "keeper/network.h"

#include "api/config.h"
#include "egress/egress.h"

static void change_rules(struct keeper *keeper, struct channel *client, const char *action, json_t *arguments)
{
    const struct site *site = &keeper->guest.site;
    struct error err;
    if (config_change_rules(site->dir_fd, site->config, action, arguments, &err) < 0 ||
        egress_set_policy(keeper->egress, json_object_get(site->config, "network"), &err) < 0)
        channel_fail(client, &err);
    else
        channel_reply(client, NULL);
}

void handle_net_allow(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    change_rules(keeper, client, "allow", arguments);
}

void handle_net_deny(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    change_rules(keeper, client, "deny", arguments);
}

void handle_net_rm(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    change_rules(keeper, client, "rm", arguments);
}

/* The client reads the rest from the log's files. */
void handle_net_log(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    channel_reply(client, json_pack("{so}", "open", egress_list_open(keeper->egress)));
}
