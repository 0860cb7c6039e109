/* The seccomp filters, which cmake/generate_filters.c compiles. Each load adds to those before. */
#pragma once

#include "lib/base/error.h"

enum filter {
    FILTER_BASE,       /* the allow-list, for everything in the sandbox */
    FILTER_NO_NESTING, /* refuses user namespaces and mounts */
    FILTER_NO_SETID,   /* refuses setuid and setgid modes, and file capabilities */
    FILTER_FAKE_IDS,   /* changes of owner and of user succeed without effect */
    FILTER_KEEPER,     /* these three are for the programs of confined/ */
    FILTER_RESOLVER,
    FILTER_SECRETS,
};

/* Needs no_new_privs or CAP_SYS_ADMIN. */
int filter_load(enum filter filter, struct error *err);
