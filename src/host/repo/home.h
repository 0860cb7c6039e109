/* Carrying a sandbox's home, with the agent's login, into its replacement. */
#pragma once

#include "host/sandbox/sandbox.h"

/*
 * Both are running. The old files win, but for those that came from a template or a kit, are unchanged, and
 * have a new version. Unless `force`, it refuses to lose files that a new mount would cover.
 */
int home_carry(const struct sandbox *from, const struct sandbox *to, bool force, struct error *err);
