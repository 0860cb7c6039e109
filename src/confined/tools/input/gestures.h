/* The input tools, each as a function from its arguments to a plan. */
#pragma once

#include "confined/tools/input/plan.h"

/*
 * Adds a tool's events to the plan. `arguments` have passed the tool's row of the operation table, and have
 * its defaults. After a failure the plan is fit only for clearing.
 */
int gesture_compile(const char *tool, const json_t *arguments, struct plan *plan, struct error *err);
/* The same for Anthropic's and OpenAI's computer-use actions: one, a batch in `actions`, or a whole call. */
int action_compile(const json_t *action, struct plan *plan, struct error *err);
