/* Running the guest at the other end of a transport, and copying it there first if need be. */
#pragma once

#include "host/placement/transport.h"
#include "model/protocol/remote.h"

/* NULL for a placement that needs none. */
const struct transport *transport_of(const struct site *site);

/* The host's command that runs `hutch-guest far` there for that operation. */
char **remote_command(const struct site *site, const char *operation, struct error *err);
/*
 * One of model/protocol/remote.h's operations. `request` may be NULL, as may `answer`, which is otherwise
 * zeroed. On a failure, *fate is FATE_RUNNING if the place was reached and the failure is the operation's
 * own.
 */
int remote_call(const struct site *site, const char *operation, const struct remote_request *request,
                int64_t timeout_ms, struct remote_answer *answer, enum fate *fate, struct error *err);
