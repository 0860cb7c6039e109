/*
 * Where a sandbox can run, and what each such placement provides. Code above assumes no shared filesystem or
 * kernel: it asks for a capability. The calls that act on a placement are in host/placement/placement.h.
 */
#pragma once

#include "model/options/capabilities.h"
#include "model/options/site.h"

/* What became of a guest whose link is not direct. */
enum fate {
    FATE_RUNNING,
    FATE_UNREACHABLE,
    FATE_STOPPED,
    FATE_GONE
};

struct placement_kind {
    const char *name;
    const char *scheme, *usage; /* how its --on begins, and its whole form; NULL if that is just `name` */
    unsigned provides;
};

/* `on` is what --on takes. */
const struct placement_kind *placement_kind_find(const char *on, struct error *err);
/* A sandbox's --on, and what follows the scheme in that. */
const char *site_on(const struct site *site);
const char *site_address(const struct site *site);
/* One that this version does not know is called "unknown", and provides nothing. */
const struct placement_kind *site_kind(const struct site *site);
bool site_provides(const struct site *site, unsigned capabilities);

/* Whether the sandbox has programs of its own, in place of the host's /usr. */
bool runs_an_image(const struct site *site);
/* Whether it shows this machine's /usr, at the same path. */
bool runs_host_system(const struct site *site);
/* Whether it is a container, pod or machine that the guest found, and did not build. */
bool is_adopted(const struct site *site);
/* The hint for missing programs: their Debian packages, and the words for `image build`. Returns -1. */
int hint_to_install(const struct site *site, const char *packages, const char *kind, struct error *err);
