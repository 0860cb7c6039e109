/* Making programs inside trust the sandbox's own CA, and the host's extra ones. */
#pragma once

#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/waiters.h"

enum ca_stage {
    CA_NONE,
    CA_FILES,   /* those that the variables name are written */
    CA_BROWSER, /* Chromium's database is up to date too */
    CA_CHECKED  /* and was found so just now, as a workload may have deleted it */
};

/*
 * Brings the sandbox up to date with grants_certificates(), in the background. During a
 * pause it does nothing, as that takes processes inside.
 */
void ca_install(struct keeper *keeper);
void ca_add_variables(const struct keeper *keeper, json_t *env);
bool ca_has_reached(enum ca_stage stage);
/* False if that stage has been reached. Otherwise `fn` is called when it is worth asking again. */
bool ca_defer(enum ca_stage needed, struct channel *client, json_t *arguments, waiter_fn *fn, void *context);
/* Why the sandbox lacks the CAs after the last ca_install(), or NULL. The next one tries again. */
const struct error *ca_failure(void);
