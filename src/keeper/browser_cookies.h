/*
 * Carrying session cookies from one run of a persistent profile to the next. The headless shell never
 * stores them, and full Chromium restores them only along with the old tabs, so they go into a file of
 * ours in the profile. That file is as hostile as the rest.
 */
#pragma once

#include "computer/cdp.h"
#include "placement/link.h"

struct cookie_errand;
/* The errand's pointer is invalid from then on. A failure has been logged: the browser is usable without. */
typedef void cookie_errand_fn(void *context);
typedef struct cookie_errand *cookie_errand_start(const struct guest_link *guest, struct cdp *cdp,
                                                  const char *profile, cookie_errand_fn *done, void *context);

cookie_errand_start session_cookies_save, session_cookies_restore;
/* Accepts NULL. */
void cookie_errand_cancel(struct cookie_errand *errand);
