/* Making programs inside trust the sandbox's own CA, and the host's extra ones. */
#pragma once

#include "confined/keeper/core/keeper.h"

/*
 * Brings the sandbox up to date with its grants' certificates, in the background, and holds the phases of the
 * CAs meanwhile. During a pause it does nothing, as that takes processes inside.
 */
void ca_install(struct keeper *keeper);
/* Puts them into Chromium's database again, as a workload may have deleted it. */
void ca_recheck(struct keeper *keeper);
/* A waiter_fn. It fails the call if the sandbox lacks the CAs after all. */
void ca_reply_when_installed(void *keeper, struct channel *client, json_t *unused);
void ca_add_variables(const struct keeper *keeper, json_t *env);
