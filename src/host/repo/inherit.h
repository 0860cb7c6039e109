/* What a replacement keeps of the old sandbox's configuration: all that the user does not name. */
#pragma once

#include "host/repo/repo.h"
#include "model/kit/kit.h"

/* The options in a configuration. `settings`, which may be NULL, tell which mounts were direct mode's. */
json_t *inherit_options(const struct config *config, const struct repo_settings *settings);

/* The VALUE of `text` if that is OPTION=VALUE, "" if it is just OPTION, and else NULL. */
const char *unset_value(const char *text, const char *option);
/* Takes what one --unset names out of `kept`. Fails if that is not there. */
int inherit_unset(json_t *kept, const char *text, struct error *err);

/* A new object: `kept`, with what `options` (sandbox_options) set in its place, or add to its lists. */
json_t *inherit_merge(const json_t *kept, const json_t *options, struct error *err);

/* The sandbox after one with such a network must be given its own. */
bool inherit_is_restricted(const struct network_config *network);

/*
 * Adds the kits of `kept` to those that were just read for `site`, in the form that `old` has stored. Their
 * folders may have gone, or been changed by the agent. `allowed` has the rules that the user named.
 */
int inherit_kits(const struct site *old, const json_t *kept, const struct site *site,
                 const char *const *allowed, struct kit_plan *plan, struct error *err);
