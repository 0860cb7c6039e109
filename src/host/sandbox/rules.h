/* Changing the network rules in a sandbox's configuration. */
#pragma once

#include "lib/base/json.h"

/* Gives a copy of `config` after `net ACTION`, where that is "allow", "deny", "rm" or "set". */
int rules_change(const json_t *config, const char *action, const json_t *arguments, json_t **changed,
                 struct error *err);
/* Whether `changed` allows nothing that `config` refuses. */
bool rules_only_narrow(const json_t *config, const json_t *changed);

/* Sets aside room, so that rules_store() works on a full disk. */
int rules_reserve(int dir_fd, struct error *err);
int rules_store(int dir_fd, const json_t *config, struct error *err);
