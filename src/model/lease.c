#include "model/lease.h"

#include "lib/io/loop.h"
#include "model/arguments.h"

int lease_end_asked(const struct site *site, bool is_kept, const json_t *arguments, int64_t *end_ms,
                    struct error *err)
{
    RECORD_FROM(args_renew, wish, arguments);
    if (!site->settings->lease_ms || is_kept)
        return fail(err, ERR_INVALID_ARGUMENT, "sandbox \"%s\" has no lease: it stays until it is removed",
                    site->name);
    if (wish.suspend && wish.lease_ms)
        return fail(err, ERR_INVALID_ARGUMENT, "a suspended lease has no end: give suspend or lease_ms");
    *end_ms =
        wish.suspend ? LEASE_SUSPENDED : loop_wall_clock() + (wish.lease_ms ?: site->settings->lease_ms);
    return 0;
}

json_t *lease_status(const struct site *site, int64_t end_ms)
{
    const struct config *config = site->settings;
    return json_pack("{so* so* so*}", "lease_ms", config->lease_ms ? json_integer(config->lease_ms) : NULL,
                     "keep_work", config->lease_ms && config->keep_work ? json_true() : NULL, "lease_ends_ms",
                     config->lease_ms && end_ms != LEASE_NOT_BEGUN ? json_integer(end_ms) : NULL);
}
