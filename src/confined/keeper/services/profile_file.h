/*
 * A chain of steps on one file in the browser's profile, for browser_cookies.c and browser_preferences.c.
 * That file is as hostile as the rest.
 */
#pragma once

#include "confined/link/link.h"
#include "confined/tools/browser/cdp.h"
#include "lib/base/buf.h"

enum {
    PROFILE_FILE_MAX = 16 << 20,
    PROFILE_STEP_MS = 15000,
};

struct profile_file;
/* Its pointer is invalid from then on. */
typedef void profile_file_fn(const struct error *err);
typedef void profile_file_step(struct profile_file *file);

struct profile_file {
    const struct guest_link *guest;
    char *path;
    struct buf text; /* what was read */
    struct cdp *cdp;
    struct cdp_call *call;

    /* The rest is profile_file.c's own. */
    struct channel *request;
    struct stream *input;
    profile_file_step *next;
    profile_file_fn *done;
};

struct profile_file *profile_file_create(const struct guest_link *guest, const char *profile,
                                         const char *name, profile_file_fn *done);
/* A missing file reads as empty. Any other failure ends the chain. */
void profile_file_read(struct profile_file *file, profile_file_step *next);
/* Replaces the file, and ends the chain. */
void profile_file_write(struct profile_file *file, const json_t *content);
/* Ends the chain that `context` is. It serves as the callback of a last call. */
void profile_file_finish(void *context, json_t *result, const struct error *err);
/* Accepts NULL. */
void profile_file_cancel(struct profile_file *file);
