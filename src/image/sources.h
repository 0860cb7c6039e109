/* Where to look for an image, by HUTCH_REGISTRY, containers-registries.conf and Docker's mirrors. */
#pragma once

#include "image/reference.h"

enum {
    SOURCES_MAX = 32
};

/* At least one, in the order to try them. Each has a host. */
struct sources {
    struct reference list[SOURCES_MAX];
    size_t count;
};

int sources_find(const struct reference *wanted, struct sources *sources, struct error *err);
