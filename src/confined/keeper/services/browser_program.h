/* Choosing the Chromium to run, and its command line. */
#pragma once

#include "confined/link/link.h"
#include "confined/tools/core/picture.h"
#include "model/arguments.h"

struct chromium {
    char *path; /* inside the sandbox; to be freed */
    bool is_shell;
};

/* The programs for the guest to find. `named` may be NULL. */
json_t *chromium_names(const char *named);
/* Chooses from the answer to that, or else from the host, whose folder it then lends to the sandbox. */
int chromium_choose(const struct guest_link *guest, const struct args_browser_start *options,
                    const json_t *found, struct chromium *chromium, struct error *err);
/* Improves on the guest's account of a Chromium that did not start. */
void chromium_explain_failure(const struct site *site, struct error *err);

enum chromium_window {
    WINDOW_NONE,
    WINDOW_ALONE,   /* on a display with no window manager */
    WINDOW_MANAGED, /* on a desktop */
};

json_t *chromium_argv(const struct chromium *chromium, const char *profile, enum chromium_window window,
                      struct size size, bool sandboxed);
