/* Asking the guest whether anybody has left anything in the sandbox. */
#pragma once

#include "confined/keeper/core/keeper.h"

/*
 * `left` is a list of texts, which is empty only if the sandbox is known to be untouched. With `rescue`, what
 * a stop would lose first moves into the home, and `lost` says why if it could not. Both are borrowed.
 */
typedef void leftovers_fn(void *context, json_t *left, const char *lost);
void leftovers_find(struct keeper *keeper, bool rescue, leftovers_fn *done, void *context);
/* Appends a line for each of the first few names in a list, which may be a guest's. */
void leftovers_add_names(json_t *lines, const char *before, const json_t *names, const char *after);

/* After `browser stop` or a failed first start: stops it if it is untouched, and else marks it as kept. */
keeper_handler handle_release;
/* site_claim(), for a sandbox that runs. */
keeper_handler handle_claim;
