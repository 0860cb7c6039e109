/* What a replacement keeps of the old sandbox's configuration: all that the user does not name. */
#pragma once

#include "host/placement/placement.h"
#include "model/kit/kit.h"

/* The options in a configuration. `settings`, which may be NULL, tell which mounts were direct mode's. */
json_t *inherit_options(const json_t *config, const json_t *settings);

/* The VALUE of `text` if that is OPTION=VALUE, "" if it is just OPTION, and else NULL. */
const char *unset_value(const char *text, const char *option);
/* Takes what one --unset names out of `kept`. Fails if that is not there. */
int inherit_unset(json_t *kept, const char *text, struct error *err);

/* A new object: `kept`, with what `options` (sandbox_options) set in its place, or add to its lists. */
json_t *inherit_merge(const json_t *kept, const json_t *options, struct error *err);

/* Notes in a repository's settings, which outlast `hutch rm`, whether its sandbox's network is restricted. */
void inherit_note_network(json_t *settings, const json_t *config);
/* For the sandbox after such a one: fails unless the `arguments` of `repo setup` choose its network. */
int inherit_check_network(const json_t *settings, const json_t *arguments, struct error *err);

/*
 * Adds the kits of `kept` to those that were just read for `site`, in the form that `old` has stored. Their
 * folders may have gone, or been changed by the agent.
 */
int inherit_kits(const struct site *old, const json_t *kept, const struct site *site, const json_t *options,
                 struct kit_plan *plan, struct error *err);
