/* Choosing the Chromium to run, and its command line. */
#pragma once

#include "confined/link/link.h"
#include "confined/tools/core/picture.h"

struct chromium {
    char *path; /* inside the sandbox; to be freed */
    bool is_shell;
};

/* The guest's `find` request for a browser with these options. */
json_t *chromium_find_request(const json_t *options);
/* Chooses from the answer to that, or else from the host, whose folder it then lends to the sandbox. */
int chromium_choose(const struct guest_link *guest, const json_t *options, const json_t *found,
                    struct chromium *chromium, struct error *err);
/* Whether it failed to start because the host gave it no user namespace for its own sandbox. */
bool chromium_could_not_nest(const struct error *err);
/* Improves on the guest's account of a Chromium that did not start. */
void chromium_explain_failure(const struct guest_link *guest, struct error *err);

enum chromium_window {
    WINDOW_NONE,
    WINDOW_ALONE,   /* on a display with no window manager */
    WINDOW_MANAGED, /* on a desktop */
};

json_t *chromium_argv(const struct chromium *chromium, const char *profile, enum chromium_window window,
                      struct size size, bool sandboxed);
