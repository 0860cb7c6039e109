/* What the operator's --allow- options let callers have. */
#pragma once

#include "lib/base/json.h"

/* Checks and resolves those options, once. */
int allowances_load(struct error *err);

/* Each takes one value of a sandbox's option, as a caller gives it. */
bool allows_mount(const char *value);
bool allows_secret(const char *id);
bool allows_host_port(const char *port);
bool allows_placement(const char *placement);
bool allows_rule(const char *rule);
/* Whatever the value, which may be NULL. */
bool allows_private(const char *value);
/* A mount as a configuration has it. `source` is a real path. */
bool allows_folder(const char *source, bool writable);
