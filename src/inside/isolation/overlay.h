/* An image's layers, under a sandbox's own changes. */
#pragma once

#include "inside/isolation/ids.h"
#include "model/options/config.h"

/* Where overlay_mount() puts the result, in the working directory. */
#define OVERLAY_ROOT "root"

/* Trees, as in tree.h. */
struct overlay {
    int layers_fd;
    int own_fd;
};

/* In the sandbox's folder, with the right to clone trees. */
int overlay_prepare(struct overlay *overlay, const char *layers, const struct ids *ids, struct error *err);
/* After mounts_begin(). It closes the trees. */
int overlay_mount(struct overlay *overlay, const struct config *config, const struct ids *ids,
                  struct error *err);
