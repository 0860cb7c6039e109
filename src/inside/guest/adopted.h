/* The guest in a place that it did not build (see isolation/adoption.h): who it is there, and where. */
#pragma once

#include "model/protocol/launch.h"

struct adopted {
    const char *user;
    const char *service_home; /* NULL unless services run as SERVICE_ID */
    const char *offers;       /* likewise: a folder for copies of files that they cannot read */
    json_t *env;              /* the place's own */
};

/* NULL in a sandbox of our own making. */
const struct adopted *adopted(void);

/* Checks the place, claims it and makes its folders, setting `tree_places`. Returns a guest_isolation. */
json_t *adopted_begin(const char *name, const struct launch_place *given, const char *id, struct error *err);
