/* An image's layers, under a sandbox's own changes. */
#pragma once

#include "inside/isolation/ids.h"
#include "lib/base/json.h"

/* Where overlay_mount() puts the result, in the working directory. */
#define OVERLAY_ROOT "root"

/* Trees, as in tree.h. */
struct overlay {
    int layers_fd;
    int own_fd;
};

/* In the sandbox's folder, with the right to clone trees. */
int overlay_prepare(struct overlay *overlay, const json_t *config, const struct ids *ids, struct error *err);
/* After mounts_begin(). It closes the trees. */
int overlay_mount(struct overlay *overlay, const json_t *config, const struct ids *ids, struct error *err);
