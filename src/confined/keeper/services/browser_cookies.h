/*
 * Carrying session cookies from one run of a persistent profile to the next. The headless shell never
 * stores them, and full Chromium restores them only along with the old tabs, so they go into a file of
 * ours in the profile.
 */
#pragma once

#include "confined/keeper/services/profile_file.h"

typedef struct profile_file *cookie_file_start(const struct guest_link *guest, struct cdp *cdp,
                                               const char *profile, profile_file_fn *done);

cookie_file_start session_cookies_save, session_cookies_restore;
