/* The computer-use actions of Anthropic's and OpenAI's models. */
#pragma once

#include "confined/tools/input/plan.h"

/* Takes one action, a batch in `actions`, or a whole call. After a failure the plan is fit only for clearing.
 */
int action_compile(const json_t *action, struct plan *plan, struct error *err);
