/* Choosing the Chromium to run, and its command line. */
#pragma once

#include "confined/keeper/services/service.h"
#include "confined/tools/core/picture.h"
#include "model/arguments.h"

struct chromium {
    char *path; /* inside the sandbox; to be freed */
    bool is_shell;
};

/* The programs for the guest to find. `named` may be NULL. */
json_t *chromium_names(const char *named);
/*
 * Chooses from the answer to that, which may leave `path` NULL. If the host may have a better one, `search`
 * is the monitor's request for it, and else NULL.
 */
int chromium_choose(const struct site *site, const struct args_browser_start *options, const json_t *found,
                    struct chromium *chromium, json_t **search, struct error *err);
/* Neither has one. Returns -1. */
int chromium_fail_missing(const struct site *site, const struct args_browser_start *options,
                          struct error *err);
/* Improves on the guest's account of a Chromium that did not start. */
service_step chromium_explain_failure;

enum chromium_window {
    WINDOW_NONE,
    WINDOW_ALONE,   /* on a display with no window manager */
    WINDOW_MANAGED, /* on a desktop */
};

json_t *chromium_argv(const struct chromium *chromium, const char *profile, enum chromium_window window,
                      struct size size, bool sandboxed);
