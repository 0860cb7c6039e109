/* Making programs inside trust the sandbox's own CA, and the host's extra ones. */
#pragma once

#include "confined/keeper/core/keeper.h"
#include "confined/keeper/core/waiters.h"

enum trust_stage {
    TRUST_NONE,
    TRUST_FILES,   /* those that the variables name are written */
    TRUST_BROWSER, /* Chromium's database is up to date too */
    TRUST_CHECKED  /* and was found so just now, as a workload may have deleted it */
};

/*
 * Brings the sandbox up to date with grants_certificates(), in the background. During a
 * pause it does nothing, as that takes processes inside.
 */
void trust_install(struct keeper *keeper);
void trust_add_variables(const struct keeper *keeper, json_t *env);
bool trust_has_reached(enum trust_stage stage);
/* False if that stage has been reached. Otherwise `fn` is called when it is worth asking again. */
bool trust_defer(enum trust_stage needed, struct channel *client, json_t *arguments, waiter_fn *fn,
                 void *context);
/* Why the sandbox lacks the CAs after the last trust_install(), or NULL. The next one tries again. */
const struct error *trust_failure(void);
