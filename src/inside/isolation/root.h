/* A sandbox's root filesystem. Building one moves into it, and leaves none of the host's mounts. */
#pragma once

#include "inside/isolation/ids.h"
#include "model/options/config.h"

struct root_facts {
    bool agent_is_host_root; /* the caller is the machine's root, seen through a user namespace */
    bool proc_covered;
    int64_t memory_folders; /* their sizes together */
};

/* False for `host`, and for snapshots of it. */
static inline bool root_is_image(const struct config *config)
{
    return config->image && !config->image->host;
}

int root_build_host(const struct config *config, struct root_facts *facts, struct error *err);
/* After overlay_mount(). */
int root_build_image(const struct config *config, const struct ids *ids, struct root_facts *facts,
                     struct error *err);

/* Writes all that `host` has, for a sandbox of this name, into `etc` under the working directory. */
int etc_generate(const char *name, struct error *err);
/* The contents of src/inside/isolation/etc/NAME. */
const char *etc_text(const char *name);
