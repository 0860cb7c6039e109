/*
 * Adding files to a sandbox's artifacts folder, which the user may delete or replace while it runs. A
 * keeper's right to write belongs to the folder that it found when it began (see
 * confined/keeper/core/privileges.h). Without that right it writes in the sandbox's own folder, and its
 * monitor moves the file in.
 */
#pragma once

#include "host/placement/placement.h"

/* Moves `draft` from the sandbox's folder to `name` among its artifacts. Replaces nothing, follows no link.
 */
typedef int artifact_mover(const struct site *site, const char *draft, const char *name, struct error *err);

struct artifacts {
    const struct site *site;
    const char *dir;
    artifact_mover *move_in; /* asks the monitor */
};

/* Creates an empty file to stand for `draft`, a hidden name below the folder. Returns it open, and its
 * `path`. */
int artifact_begin(const struct artifacts *artifacts, const char *draft, char **path, struct error *err);
/* Gives that file its `name` below the folder. If that is taken, it fails with EEXIST. */
int artifact_publish(const struct artifacts *artifacts, const char *path, const char *name,
                     struct error *err);

/* The monitor's part. */
artifact_mover artifact_move_in;
