/* `hutch repo setup --replace`, once it is planned. */
#pragma once

#include "host/repo/part.h"
#include "host/repo/staging.h"

struct replacement {
    struct repo *repo; /* with the new settings */
    const struct plan *plan;
    const struct site *old;
    const struct staging *staging; /* open, and guarded */
    bool keep_home;
};

/* Makes the sandbox of `wish` in place of the old one. On failure, that one is as it was. */
int replace_sandbox(struct replacement *self, struct sandbox_wish wish, struct error *err);

/*
 * Carries the home over while both run. The old files win, but for those that came from a template or a kit,
 * are unchanged, and have a new version. Unless `force`, it refuses to lose files that a new mount would
 * cover.
 */
int home_carry(const struct sandbox *from, const struct sandbox *to, bool force, struct error *err);
