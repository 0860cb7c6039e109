/* Opening a connection to a destination: judge it, look it up, judge each address, and connect to those. */
#pragma once

#include "egress/policy.h"
#include "egress/resolver.h"
#include "io/stream.h"

struct dial;

/*
 * Gets a stream to own, or else `err`: denied by the policy, timeout, too_large at the cap on lookups,
 * or another code for a failure of the network. The dial has been freed.
 */
typedef void dial_fn(void *context, struct stream *stream, const struct error *err);

struct dial *dial_start(const struct policy *policy, struct resolver *resolver,
                        const struct destination *destination, bool is_host_port, dial_fn *done,
                        void *context);
void dial_cancel(struct dial *dial);
