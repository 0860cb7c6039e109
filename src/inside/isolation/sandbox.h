/* The stages that make a sandbox, in order. Whatever fails, the process is fit only to report it. */
#pragma once

#include "model/options/config.h"

struct sandbox;

/*
 * Forks into new namespaces, and returns as their PID 1 while the caller's process exits. `config` and the
 * folder of `layers` stay borrowed. The working directory holds the sandbox's lasting folders.
 */
struct sandbox *sandbox_enter(const struct config *config, const char *layers, struct error *err);
/*
 * Builds the root, leaves the host's behind, and keeps only what PID 1 needs, in a form that survives
 * exec. Returns a guest_isolation. `direct_fd` gets the listener of redirect_install(), or -1.
 */
json_t *sandbox_build(struct sandbox *sandbox, int64_t *direct_fd, struct error *err);
