#include "confined/keeper/core/operations.h"

#include "confined/keeper/core/ca_install.h"
#include "confined/link/monitor.h"
#include "confined/proxy/egress.h"
#include "lib/base/log.h"
#include "lib/io/waiters.h"

/* The call to the monitor goes on if its client leaves, as the change is stored. */
struct change {
    struct keeper *keeper;
    struct waiters client;
    const struct error *failure;
};

static const struct secrets_view *take_view(struct grants *grants, const json_t *view)
{
    record_clear(&grants->view);
    record_read(&secrets_view_record, view, &grants->view, NULL);
    return &grants->view;
}

int keeper_open_secrets(struct keeper *keeper, struct error *err)
{
    keeper->grants = egress_grants(keeper->egress);
    keeper->grants->proxy_fd = KEEPER_SECRETS_FD;
    const struct secrets_view *view = take_view(keeper->grants, monitor_startup()->secrets);
    if (!view->failure && !view->cas_failure)
        return 0;
    error_from_json(err, view->failure ?: view->cas_failure);
    /* A secret or CA that cannot be read is a reason not to start, but not to end work that is under way. */
    if (!monitor_startup()->respawned)
        return -1;
    log_line("%s", err->message);
    return 0;
}

static void answer(void *context, struct channel *client, json_t *unused)
{
    const struct change *change = context;
    if (change->failure)
        channel_fail(client, change->failure);
    else
        ca_reply_when_installed(change->keeper, client, NULL);
}

static void on_refreshed(void *context, json_t *result, const struct error *err)
{
    AUTO_FREE struct change *change = context;
    struct keeper *keeper = change->keeper;
    struct error unreadable;
    change->failure = err;
    if (!err) {
        const struct secrets_view *view = take_view(keeper->grants, result);
        if (view->failure && error_from_json(&unreadable, view->failure) < 0)
            change->failure = &unreadable;
        keeper_update_environment(keeper);
        ca_install(keeper);
        egress_cut_outdated(keeper->egress);
    }
    waiters_resume(&change->client);
}

void handle_secrets_changed(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct change *change = NEW(struct change);
    change->keeper = keeper;
    waiters_add(&change->client, client, NULL, answer, change);
    monitor_call("secrets", NULL, on_refreshed, change);
}
