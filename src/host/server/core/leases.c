#include "host/server/core/leases.h"

#include "host/sandbox/store.h"
#include "host/server/core/perform.h"
#include "lib/base/text.h"
#include "model/status.h"

#include <sys/queue.h>

enum {
    RENEWALS_PER_LEASE = 3,
    SWEEP_MS = 60000,
};

struct lease {
    LIST_ENTRY(lease) link;
    char *name;
    int64_t ms;
    struct timer *timer;
    struct task *renewal;
    int64_t created; /* tells the sandbox from a later one with its name */
    bool is_own;
};

static LIST_HEAD(, lease) leases;
static struct timer *sweeper;

static void forget(struct lease *lease)
{
    LIST_REMOVE(lease, link);
    perform_cancel(lease->renewal);
    timer_destroy(lease->timer);
    free(lease->name);
    free(lease);
}

static void on_renewed(void *context, json_t *result, const struct error *err)
{
    struct lease *lease = context;
    lease->renewal = NULL;
    if (err && (err->code == ERR_NOT_FOUND || err->code == ERR_INVALID_ARGUMENT))
        forget(lease);
    else
        timer_start(lease->timer, lease->ms / RENEWALS_PER_LEASE);
}

static void renew(void *context)
{
    struct lease *lease = context;
    struct error err;
    AUTO_JSON json_t *arguments = json_pack("{s:s}", "name", lease->name);
    if (!(lease->renewal = perform_own("renew", arguments, on_renewed, lease, &err)))
        on_renewed(lease, NULL, &err);
}

void leases_adopt(const json_t *result, bool is_own)
{
    RECORD_FROM(sandbox_status, status, result);
    const char *name = status.name;
    int64_t ms = status.lease_ms, created = status.created;
    if (!*name || ms == 0)
        return;
    struct lease *lease = LIST_FIRST(&leases);
    while (lease && !streq(lease->name, name))
        lease = LIST_NEXT(lease, link);
    if (lease) {
        is_own |= lease->is_own && lease->created == created;
        forget(lease);
    }
    lease = NEW(struct lease);
    *lease = (struct lease){.name = xstrdup(name), ms, timer_new(renew, lease), .created = created, is_own};
    LIST_INSERT_HEAD(&leases, lease, link);
    timer_start(lease->timer, ms / RENEWALS_PER_LEASE);
}

static bool is_same_sandbox(const struct lease *lease)
{
    AUTO_SITE struct site site = SITE_INIT;
    return site_read(&site, lease->name, IGNORE_ERROR) == 0 && site.settings->created == lease->created;
}

void leases_end(void)
{
    timer_destroy(TAKE(sweeper));
    for (struct lease *lease = LIST_FIRST(&leases), *next; lease; lease = next) {
        next = LIST_NEXT(lease, link);
        AUTO_JSON json_t *arguments = json_pack("{s:s}", "name", lease->name);
        if (lease->is_own && is_same_sandbox(lease))
            perform_own("lease_end", arguments, NULL, NULL, IGNORE_ERROR);
        forget(lease);
    }
}

/* Listing does it. */
static void sweep(void *context)
{
    perform_own("ls", NULL, NULL, NULL, IGNORE_ERROR);
    timer_start(sweeper, SWEEP_MS);
}

void leases_sweep(void)
{
    sweeper = timer_new(sweep, NULL);
    sweep(NULL);
}
