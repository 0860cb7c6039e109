/* Keeping a sandbox paused while its files are read. */
#pragma once

#include "model/options/site.h"

struct freeze_work {
    int (*run)(void *context, struct error *err);
    /* Called in another process if this one is killed during `run`, to clear away what that made. */
    void (*abandon)(void *context);
    void *context;
};

/* Locks and loads a sandbox, so that nobody starts, stops or removes it until site_finish(). */
int freeze_open(struct site *site, const char *name, struct error *err);
/*
 * Does the work while none of the sandbox's commands runs. One that was running is paused, and resumed
 * however this process ends. It forks, so nothing may be waiting in the loop.
 */
int freeze_during(const struct site *site, const struct freeze_work *work, struct error *err);
