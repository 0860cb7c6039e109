/* The stages that make a sandbox, in order. Whatever fails, the process is fit only to report it. */
#pragma once

#include "lib/base/json.h"

struct sandbox;

/* In the report, if `direct` is true: the listener of redirect_install(), which stays open across exec. */
#define REPORT_DIRECT_FD "direct_fd"

/*
 * Forks into new namespaces, and returns as their PID 1 while the caller's process exits. `config` is a
 * sandbox.json, and stays borrowed. The working directory holds the sandbox's lasting folders.
 */
struct sandbox *sandbox_enter(json_t *config, struct error *err);
/*
 * Builds the root, leaves the host's behind, and keeps only what PID 1 needs, in a form that survives
 * exec. Returns the isolation report.
 */
json_t *sandbox_build(struct sandbox *sandbox, struct error *err);
/* After that exec: shields PID 1 from the workload, and readies isolation_confine(). */
int sandbox_resume(const json_t *report, struct error *err);
