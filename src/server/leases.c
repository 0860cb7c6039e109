#include "server/leases.h"

#include "base/text.h"
#include "server/perform.h"

#include <sys/queue.h>

enum {
    RENEWALS_PER_LEASE = 3
};

struct lease {
    LIST_ENTRY(lease) link;
    char *name;
    int64_t ms;
    struct timer *timer;
    struct task *renewal;
};

static LIST_HEAD(, lease) leases;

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

static void forget_named(const char *name)
{
    struct lease *lease = LIST_FIRST(&leases);
    while (lease && !streq(lease->name, name))
        lease = LIST_NEXT(lease, link);
    if (lease)
        forget(lease);
}

void leases_adopt(const json_t *status)
{
    int64_t ms = json_get_integer(status, "lease_ms", 0);
    if (ms == 0)
        return;
    forget_named(json_get_string(status, "name", ""));
    struct lease *lease = NEW(struct lease);
    *lease =
        (struct lease){.name = xstrdup(json_get_string(status, "name", "")), ms, timer_new(renew, lease)};
    LIST_INSERT_HEAD(&leases, lease, link);
    timer_start(lease->timer, ms / RENEWALS_PER_LEASE);
}

/* By way of the lease, which a sandbox that has since taken the name does not have. */
void leases_end(void)
{
    for (struct lease *lease = LIST_FIRST(&leases), *next; lease; lease = next) {
        next = LIST_NEXT(lease, link);
        AUTO_JSON json_t *arguments = json_pack("{s:s, s:i}", "name", lease->name, "lease_ms", 1);
        perform_own("renew", arguments, NULL, NULL, &(struct error){0});
        forget(lease);
    }
}
