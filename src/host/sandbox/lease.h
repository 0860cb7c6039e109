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

#include "host/placement/placement.h"

enum {
    LEASE_SUSPENDED = 0,
    LEASE_NOT_BEGUN = -1
};

/* 0 for a sandbox that has no lease. */
int64_t lease_length_ms(const struct site *site);
/* As stored: milliseconds since 1970, or one of the above. */
int64_t lease_read_end(const struct site *site);
/* On failure the lease counts as not begun, so that an older end cannot come true. */
int lease_store_end(const struct site *site, int64_t end_ms, bool durable, struct error *err);
/* The end that the arguments of `renew` ask for. Fails if the sandbox has no lease. */
int lease_wanted_end(const struct site *site, const json_t *arguments, int64_t *end_ms, struct error *err);
/* Adds lease_ms and lease_ends_ms to a status, if there is a lease. */
void lease_add_status(const struct site *site, int64_t end_ms, json_t *status);

/* These two are for a sandbox whose keeper cannot be asked, or need not be. */
bool lease_is_over(const struct site *site);
bool site_is_kept(const struct site *site);
/* `renew`, for a sandbox that is stopped. It never waits. */
int lease_renew_stopped(const char *name, const json_t *arguments, json_t **result, struct error *err);

/*
 * Somebody has asked for the sandbox by name, so no service's stop ends it. A kept one now stays, or with
 * lease_ms and keep_work in `wanted` is leased anew.
 */
int site_claim(const struct site *site, const json_t *wanted, struct error *err);
