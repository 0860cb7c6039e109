#pragma once

#include "lib/base/json.h"

/* One sandbox, as a placement sees it. Everything is borrowed. */
struct site {
    const char *name;
    const char *state_root; /* all of Hutch's state on the host, as an absolute path */
    int dir_fd;             /* this sandbox's folder there, in which a placement may keep a subfolder */
    json_t *config; /* its sandbox.json (see host/sandbox/config.h); NULL for kill and remove if unreadable */
};
