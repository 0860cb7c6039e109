#include "confined/keeper/core/spare.h"

#include "confined/keeper/core/lease.h"
#include "confined/keeper/core/network.h"
#include "confined/keeper/core/stop.h"
#include "host/sandbox/config.h"
#include "host/sandbox/store.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <time.h>

static int check_spare(const struct site *site, struct error *err)
{
    if (json_get_bool(site->config, "spare"))
        return 0;
    return fail(err, ERR_ALREADY_EXISTS, "sandbox \"%s\" is in no pool", site->name);
}

static void on_let_go(void *context, json_t *result, const struct error *err)
{
    struct keeper *keeper = context;
    if (json_get_bool(keeper->guest.site.config, "spare"))
        keeper_stop(keeper);
}

void handle_spare_hold(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct error err;
    if (check_spare(&keeper->guest.site, &err) < 0) {
        channel_fail(client, &err);
        return;
    }
    lease_hold(keeper);
    channel_watch(client, NULL, on_let_go, keeper);
}

static void settle(json_t *config, json_t *arguments)
{
    json_object_del(config, "spare");
    json_object_del(config, "lease_ms");
    json_object_del(config, "throwaway");
    json_object_update(config, arguments);
    json_object_set_new(config, "created", json_integer(time(NULL)));
}

/* Stored first, so that a failure leaves it a spare. */
static int claim(const struct site *site, json_t *arguments, struct error *err)
{
    AUTO_JSON json_t *config = json_copy(site->config);
    settle(config, arguments);
    AUTO_FREE char *artifacts = store_artifacts_dir(site);
    if (make_folders(AT_FDCWD, artifacts, 0700, err) < 0 ||
        json_write_file(site->dir_fd, CONFIG_FILE, config, true, err) < 0)
        return -1;
    settle(site->config, arguments);
    return 0;
}

void handle_spare_claim(struct keeper *keeper, struct channel *client, json_t *arguments)
{
    struct error err;
    if (check_spare(&keeper->guest.site, &err) < 0 || claim(&keeper->guest.site, arguments, &err) < 0) {
        channel_fail(client, &err);
        return;
    }
    keeper_reserve_for_rules(keeper);
    lease_restart(keeper);
    keeper_restart_expiry(keeper);
    channel_reply(client, keeper_describe(keeper));
}
