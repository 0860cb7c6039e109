/*
 * A chain of steps on one file in the browser's profile, for browser_cookies.c and browser_preferences.c.
 * That file is as hostile as the rest.
 */
#pragma once

#include "lib/base/buf.h"
#include "confined/tools/browser/cdp.h"
#include "host/placement/link.h"

enum {
    PROFILE_FILE_MAX = 16 << 20,
    PROFILE_STEP_MS = 15000,
};

struct profile_errand;
/* The errand's pointer is invalid from then on. */
typedef void profile_errand_fn(void *context, const struct error *err);
typedef void profile_errand_step(struct profile_errand *errand);

struct profile_errand {
    const struct guest_link *guest;
    char *path;
    struct buf text; /* what was read */
    struct cdp *cdp;
    struct cdp_call *call;

    /* The rest is profile_errand.c's own. */
    struct channel *request;
    struct stream *input;
    profile_errand_step *next;
    profile_errand_fn *done;
    void *context;
};

struct profile_errand *profile_errand_create(const struct guest_link *guest, const char *profile,
                                             const char *file, profile_errand_fn *done, void *context);
/* A missing file reads as empty. Any other failure ends the errand. */
void profile_errand_read(struct profile_errand *errand, profile_errand_step *next);
/* Replaces the file, and ends the errand. */
void profile_errand_write(struct profile_errand *errand, const json_t *content);
/* Ends the errand that `context` is. It serves as the callback of a last call. */
void profile_errand_finish(void *context, json_t *result, const struct error *err);
/* Accepts NULL. */
void profile_errand_cancel(struct profile_errand *errand);
