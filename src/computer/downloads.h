/* A browser's downloads: where they go, the list of them, and their copies on the host. */
#pragma once

#include "computer/computer.h"
#include "placement/link.h"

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
/* Before page_close(). Copies go on. */
void downloads_detach(struct downloads *self);
/* Once Chromium has gone: keeps what it finished, within a deadline, then frees itself and calls `done`. */
void downloads_finish(struct downloads *self, loop_fn *done, void *context);

extern const struct tool download_tools[];
