/* A browser's downloads: where they go, the list of them, and their copies on the host. */
#pragma once

#include "confined/tools/core/toolset.h"

struct downloads;

struct downloads_setup {
    const struct guest_link *guest;
    const char *artifacts_dir;
    bool blocked;
    bool resume; /* take up the list that an earlier keeper stored, instead of starting a new one */
    /* Told of each of Chromium's events about downloads. */
    void (*announce)(void *context, const char *method, json_t *params);
    void *context;
};

struct downloads *downloads_create(const struct downloads_setup *setup);
/* Straight after page_connect(). */
void downloads_attach(struct downloads *self, struct page *page);
/*
 * A stop has begun. If downloads are arriving, it returns true, and calls `fn` once none is or the grace is
 * over, unless it is detached first.
 */
bool downloads_await(struct downloads *self, int64_t grace_ms, loop_fn *fn, void *context);
/* Before page_close(). Copies go on. */
void downloads_detach(struct downloads *self);
/* `cut_short` has a text for each download that a stop ended. `unsaved` tells of a copy that failed, or is
 * NULL. */
typedef void downloads_done_fn(void *context, const json_t *cut_short, const struct error *unsaved);
/* Once Chromium has gone: keeps what it finished, within a deadline, then frees itself and calls `done`. */
void downloads_finish(struct downloads *self, downloads_done_fn *done, void *context);
