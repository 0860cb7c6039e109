/*
 * What every root filesystem has. A root is put together in the working directory, so a relative path is
 * the sandbox's and an absolute one the host's.
 */
#pragma once

#include "inside/isolation/root.h"

/* Mounts an empty tmpfs, in a mount namespace that shares nothing, and makes it the working directory. */
int mounts_begin(struct error *err);
struct skeleton_entry {
    const char *path; /* NULL ends a list */
    const char *link; /* what it leads to, or NULL for a folder */
};

int mounts_create(const struct skeleton_entry *entries, struct error *err);
/* Binds a path of the host at the same place, if the host has it. */
int mounts_show(const char *path, struct error *err);
/* Fills dev, sys and .hutch. */
int mounts_add_devices(struct error *err);
/* Sets MOUNT_ATTR_ flags on a mount and all below it. */
int mounts_restrict(const char *path, unsigned attributes, struct error *err);
/* Mounts the sandbox's own filesystems, and moves in. Afterwards none of the host's mounts is left. */
int mounts_finish(const struct config *config, struct root_facts *facts, struct error *err);
