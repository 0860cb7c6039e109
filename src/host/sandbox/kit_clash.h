/* A kit's files may land in a :rw mount, among the user's own. */
#pragma once

#include "model/kit/kit.h"
#include "model/options/config.h"

/* Fails with already_exists if one would replace a file there that has other content. */
int kits_check_clashes(const struct kit_plan *plan, const struct config *config, struct error *err);
