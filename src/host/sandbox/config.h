/* From options to a configuration. */
#pragma once

#include "model/options/site.h"

/* The part of a configuration that `options` (valid sandbox_options, among other members) ask for. */
int config_from_options(const json_t *options, json_t **wanted, struct error *err);
/* A whole configuration: `wanted`, and defaults for the rest. */
json_t *config_complete(const char *name, json_t *wanted);
/* Fails with already_exists, naming the difference, unless the sandbox has all that is wanted. */
int config_satisfies(const struct site *site, const json_t *wanted, struct error *err);
/* The hint for that error: how to get what `flag` asks for without losing the sandbox's files. Returns -1. */
int config_hint_at_change(const struct site *site, const char *flag, struct error *err);

/* Where an option such as "--mount" is stored: the object of `config` that has *key. False for no option. */
bool config_find_option(json_t *config, const char *flag, json_t **section, const char **key);
/* Refuses a whole configuration that has a setting which its placement cannot enforce. */
int config_check_enforced(const json_t *config, struct error *err);

/* Adds a computer file's settings to `arguments`, the command line's, which win: options, "computer" and
 * "computer_file". */
int computer_file_apply(const char *path, json_t *arguments, struct error *err);
