/* The lease (see model/lease.h) of a sandbox whose keeper cannot be asked, or need not be. */
#pragma once

#include "model/lease.h"

/* As stored: see lease_file. */
int64_t lease_read_end(const struct site *site);
/* On failure the lease counts as not begun, so that an older end cannot come true. */
int lease_store_end(const struct site *site, int64_t end_ms, bool durable, struct error *err);

bool lease_is_over(const struct site *site);
bool site_is_kept(const struct site *site);
/* `renew`, for a sandbox that is stopped. It never waits. */
int lease_renew_stopped(const char *name, const json_t *arguments, json_t **result, struct error *err);

/*
 * Somebody has asked for the sandbox by name, so neither a service's stop nor its creator's end ends it. A
 * kept one now stays, or with lease_ms and keep_work in `wanted` is leased anew.
 */
int site_claim(const struct site *site, const json_t *wanted, struct error *err);
