/* Where a Chromium may be installed: for the keeper, which runs one, and `hutch doctor`, which lists them. */
#pragma once

#include <stdbool.h>

#define CHROMIUM_ALTERNATIVES                                                                     \
    "install Google Chrome's .deb, or run `npx playwright install --with-deps chromium`, or set " \
    "HUTCH_CHROMIUM to another Chromium's path"

struct chromium_place {
    enum {
        INSIDE, /* a name on the sandbox's PATH */
        ON_HOST,
        IN_PLAYWRIGHT
    } where;
    const char *pattern;
    bool is_shell;
};

/* In order of preference: the shell starts in a quarter of the time, with half the memory. */
extern const struct chromium_place chromium_places[7];
