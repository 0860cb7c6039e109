#include "confined/keeper/core/operations.h"

#include "confined/link/monitor.h"
#include "confined/proxy/egress.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/io/waiters.h"
#include "model/arguments.h"
#include "model/network/rule.h"

#include <sys/queue.h>

struct change {
    LIST_ENTRY(change) link;
    struct channel *client; /* NULL once it has left; the change goes on */
    char *denied;           /* a rule that is in force already, even if the monitor is slow or was killed */
};

static LIST_HEAD(, change) changes;

static int enforce(struct keeper *keeper, struct error *err)
{
    AUTO_RECORD struct network_config network = keeper->guest.site.settings->network;
    const struct change *change;
    LIST_FOREACH(change, &changes, link)
        if (change->denied && network_change_rule(&network, "deny", change->denied, false, err) < 0)
            return -1;
    return keeper->egress ? egress_set_rules(keeper->egress, &network, err) : 0;
}

void keeper_take_config(void *context, json_t *config)
{
    struct keeper *keeper = context;
    struct error err;
    site_configure(&keeper->guest.site, config, NULL);
    if (enforce(keeper, &err) < 0)
        log_line("%s", err.message);
}

static void on_changed(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct change *change = context;
    struct error failure = err ? *err : (struct error){0};
    AUTO_FREE char *denied = change->denied;
    LIST_REMOVE(change, link);
    if (err && denied && !after_prefix(err->message, RULE_NOT_STORED))
        error_prefix(&failure, RULE_NOT_STORED);
    if (change->client)
        channel_answer(change->client, NULL, err ? &failure : NULL);
}

static void change_rules(struct keeper *keeper, struct channel *client, const char *operation,
                         json_t *arguments, const char *denied)
{
    struct change *change = NEW(struct change);
    *change = (struct change){.client = client, .denied = denied ? xstrdup(denied) : NULL};
    LIST_INSERT_HEAD(&changes, change, link);
    waiters_track(&change->client);
    monitor_call("change", RECORD_JSON(monitor_change, .operation = operation, .arguments = arguments),
                 on_changed, change);
}

void handle_net_allow(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    change_rules(keeper, client, "net_allow", arguments, NULL);
}

void handle_net_deny(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct error ignored; /* the monitor finds the same fault */
    struct site *site = &keeper->guest.site;
    RECORD_FROM(args_net_deny, args, arguments);
    struct config changed = *site->settings;
    bool is_valid = site_provides(site, PROVIDES_POLICY) &&
                    network_change_rule(&changed.network, "deny", args.rule, false, &ignored) == 0;
    AUTO_JSON json_t *config = record_write(&config_record, &changed);
    record_clear(&changed.network);
    if (is_valid)
        keeper_take_config(keeper, config);
    change_rules(keeper, client, "net_deny", arguments, is_valid ? args.rule : NULL);
}

void handle_net_rm(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    change_rules(keeper, client, "net_rm", arguments, NULL);
}

void handle_net_set(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    change_rules(keeper, client, "net_set", arguments, NULL);
}

/* The client reads the rest from the log's files. */
void handle_net_log(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    channel_reply(client, json_pack("{so}", "open", egress_list_open(keeper->egress)));
}
