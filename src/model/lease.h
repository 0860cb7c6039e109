/*
 * How long a sandbox lasts. It stays until it is removed, unless its configuration has one of these:
 *
 *   throwaway  It is a `run`'s or a pool's, and goes when it stops.
 *   lease_ms   It goes when its lease ends, whether it is running then or not.
 *   keep_work  Nobody chose its end, which comes with its lease or its creator's. If anything was left in it,
 *              it is only stopped then.
 *   made_for   If that is "browser", `browser stop` is such an end, but leaves it running.
 *   kept       It has outlived that `browser stop`.
 *
 * A sandbox that has outlived its end is kept: it is for `prune`, until somebody starts it.
 */
#pragma once

#include "model/options/config.h"
#include "model/options/site.h"

enum {
    LEASE_VERSION = 1,
    LEASE_SUSPENDED = 0,
    LEASE_NOT_BEGUN = -1
};

/* lease.json. An end is in milliseconds since 1970, or one of the above. */
RECORD(lease_file, (INTEGER, version), (INTEGER, ends_ms, .otherwise = LEASE_NOT_BEGUN));

/* The end that the arguments of `renew` ask for. Fails if the sandbox has no lease, or is kept. */
int lease_end_asked(const struct site *site, bool is_kept, const json_t *arguments, int64_t *end_ms,
                    struct error *err);
/* The answer to `renew`. */
json_t *lease_status(const struct site *site, int64_t end_ms);
