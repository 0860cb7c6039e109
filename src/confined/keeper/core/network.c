#include "confined/keeper/core/network.h"

#include "confined/proxy/egress.h"
#include "host/sandbox/rules.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

enum {
    STORE_AGAIN_MS = 1000
};

static struct timer *store_again; /* runs while rules are in force that are not stored */

void keeper_reserve_for_rules(const struct keeper *keeper)
{
    const struct site *site = &keeper->guest.site;
    struct error err;
    if (!json_get_bool(site->config, "throwaway") && rules_reserve(site->dir_fd, &err) < 0)
        log_line("%s", err.message);
}

static void on_store_again(void *context)
{
    const struct site *site = &((struct keeper *)context)->guest.site;
    struct error err;
    if (rules_store(site->dir_fd, site->config, &err) < 0)
        timer_start(store_again, STORE_AGAIN_MS);
    else
        log_line("the network rules that were in force are now stored");
}

/* A full disk does not hold up a single rule that narrows the network. All else is stored first. */
static int apply_change(struct keeper *keeper, const char *action, const json_t *arguments, struct error *err)
{
    const struct site *site = &keeper->guest.site;
    AUTO_JSON json_t *changed = NULL;
    if (!keeper->egress)
        return fail(err, ERR_UNAVAILABLE, "sandbox \"%s\" did not start", site->name);
    if (rules_change(site->config, action, arguments, &changed, err) < 0)
        return -1;
    bool stored = rules_store(site->dir_fd, changed, err) == 0;
    json_t *network = json_object_get(changed, "network");
    bool cannot_wait = !streq(action, "set") && rules_only_narrow(site->config, changed);
    if ((!stored && !cannot_wait) || egress_set_policy(keeper->egress, network, err) < 0)
        return -1;
    json_object_set(site->config, "network", network);
    timer_destroy(TAKE(store_again));
    if (stored) {
        keeper_reserve_for_rules(keeper);
        return 0;
    }
    store_again = timer_new(on_store_again, keeper);
    timer_start(store_again, STORE_AGAIN_MS);
    error_prefix(err, "the change is in force, but is not stored yet and would not outlast a restart");
    return error_hint(err, "make room in %s, and it is stored within a second", site->state_root);
}

static void change_rules(struct keeper *keeper, struct channel *client, const char *action, json_t *arguments)
{
    struct error err;
    if (apply_change(keeper, action, arguments, &err) < 0)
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

void handle_net_set(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    change_rules(keeper, client, "set", arguments);
}

/* The client reads the rest from the log's files. */
void handle_net_log(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    channel_reply(client, json_pack("{so}", "open", egress_list_open(keeper->egress)));
}
