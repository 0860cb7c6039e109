/* Where systemd owns the cgroups, a guest with limits first asks it for a scope of its own. */
#pragma once

#include "model/options/config.h"

/* The one argument of the guest that runs in the scope. */
#define SCOPE_ARGUMENT "scoped"

bool scope_is_needed(void);
/* Has systemd-run start the guest again, and exits once that has taken over. Returns only on failure. */
int scope_hand_over(const struct config *config, struct error *err);
/* The first step of the guest in the scope. */
void scope_arrive(void);
