/* Reading and storing the kits of a sandbox. */
#pragma once

#include "model/arguments.h"
#include "model/kit/kit.h"
#include "model/options/site.h"

/* Reads the kits that `options` name, if any, and adds them to the whole configuration of a new sandbox. */
int kits_add(const struct site *site, const struct args_sandbox_options *options, struct kit_plan *plan,
             struct error *err);
/* Makes the plan's kits those of a new sandbox, without their rules. */
int kits_adopt(const struct site *site, const struct kit_plan *plan, struct error *err);
/* kit_clash.c: fails if a kit's file would replace another of the user's, in a :rw mount. */
int kits_check_clashes(const struct kit_plan *plan, const struct config *config, struct error *err);
int kits_store(const struct site *site, const struct kit_plan *plan, struct error *err);
/* Fails with already_exists unless the sandbox has the kits that `options` name, as they are now. */
int kits_satisfy(const struct site *site, const struct args_sandbox_options *options, struct error *err);
/* Gives a copy of a sandbox the original's steps, and the record of those that have run. */
int kits_copy(int from_dir_fd, int to_dir_fd, struct error *err);
