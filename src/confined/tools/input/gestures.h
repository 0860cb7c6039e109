/* The input tools, each as a function from its arguments to a plan. */
#pragma once

#include "confined/tools/input/plan.h"

/*
 * Adds a tool's events to the plan. `arguments` have passed the tool's row of the operation table, and have
 * its defaults. After a failure the plan is fit only for clearing.
 */
int gesture_compile(const char *tool, const json_t *arguments, struct plan *plan, struct error *err);
