/*
 * A mount below a :rw mount needs a mount point in the user's own folder. The guest creates it, and the last
 * sandbox to end takes it away again: removing it sooner would detach the mounts of the others.
 */
#pragma once

#include "model/options/site.h"

/* Before a launch: records those that the sandbox will create or share. */
int mount_points_claim(const struct site *site, struct error *err);
/* Once its processes have gone, however they went. One that is no longer empty stays. */
int mount_points_release(const struct site *site, struct error *err);
