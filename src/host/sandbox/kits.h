/*
 * The kits of a sandbox. They are read once, at its creation: what they set goes into its configuration,
 * under "kits" and among the network's rules, and their steps (see model/kit/kit.h) into a folder of their
 * own.
 */
#pragma once

#include "host/placement/placement.h"
#include "model/kit/kit.h"

#define KITS_FOLDER "kits"
#define KITS_STEPS "steps.json"       /* {version, steps} */
#define KITS_DATA "data"              /* the steps' input */
#define KITS_PROGRESS "progress.json" /* {version, done: how many steps have ever succeeded} */

enum {
    KITS_VERSION = 1,
    KITS_SETUP_MS = 30 * 60 * 1000, /* for all the steps of one start */
    KITS_STORED_MAX = 256 << 20,
};

/* Reads the kits that `options` name, if any, and adds them to the whole configuration of a new sandbox. */
int kits_add(const struct site *site, const json_t *options, struct kit_plan *plan, struct error *err);
int kits_store(const struct site *site, const struct kit_plan *plan, struct error *err);
/* Fails with already_exists unless the sandbox has the kits that `options` name, as they are now. */
int kits_satisfy(const struct site *site, const json_t *options, struct error *err);
/* Gives a copy of a sandbox the original's steps, and the record of those that have run. */
int kits_copy(int from_dir_fd, int to_dir_fd, struct error *err);
