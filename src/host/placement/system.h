/* Whose system a sandbox runs: the host's, an image's, or one that its guest found. */
#pragma once

#include "host/placement/placement.h"

/* Whether the sandbox has programs of its own, in place of the host's /usr. */
bool runs_an_image(const struct site *site);
/* Whether it is a container, pod or machine that the guest found, and did not build. */
bool is_adopted(const struct site *site);
/* The hint for missing programs: their Debian packages, and the words for `image build`. Returns -1. */
int hint_to_install(const struct site *site, const char *packages, const char *kind, struct error *err);
