/* Changing the network rules in a sandbox's configuration. */
#pragma once

#include "model/options/config.h"
#include "model/options/site.h"

/* Gives the rules after net_allow, net_deny, net_rm or net_set. Clear `network`, which borrows from `site`.
 */
int rules_after(const struct site *site, const char *operation, const json_t *arguments,
                struct network_config *network, struct error *err);
/* Stores that change, for a sandbox that is stopped and locked. */
int rules_store_change(const struct site *site, const char *operation, const json_t *arguments,
                       struct error *err);
/* Whether that change would now make no difference. */
bool rules_reflect(const struct site *site, const char *operation, const json_t *arguments);
/* Whether `after` allows nothing that `before` refuses. */
bool rules_only_narrow(const struct network_config *before, const struct network_config *after);
