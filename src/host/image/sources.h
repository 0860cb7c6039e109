/* Where to look for an image, by HUTCH_REGISTRY, containers-registries.conf and Docker's mirrors. */
#pragma once

#include "host/image/reference.h"

enum {
    SOURCES_MAX = 32
};

struct source {
    struct reference location; /* whom to ask; it has a host */
    struct reference origin;   /* whose image that is: the same, but for a mirror */
    bool is_mirror;
    size_t registry; /* the same for all that one registry's name led to: its mirrors, and library/NAME */
};

/* At least one, in the order to try them. */
struct sources {
    struct source list[SOURCES_MAX];
    size_t count;
};

int sources_find(const struct reference *wanted, struct sources *sources, struct error *err);
