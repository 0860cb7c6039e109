/* The settings that Hutch makes in a profile, for which Chromium has no flag. */
#pragma once

#include "confined/keeper/services/profile_file.h"

/* Before Chromium starts: it is to offer to save no password, address or card. Other settings stay. */
struct profile_file *preferences_enforce(const struct guest_link *guest, const char *profile,
                                         profile_file_fn *done);
