/*
 * Opening a connection to a destination: judge it, look it up, judge each address, and connect to those,
 * or to the host's own proxy.
 */
#pragma once

#include "confined/proxy/resolver.h"
#include "confined/proxy/upstream.h"
#include "lib/io/stream.h"
#include "model/network/policy.h"

struct dial;

struct dial_setup {
    struct policy *const *policy; /* read anew for each question, as it may be replaced meanwhile */
    struct resolver *resolver;
    struct destination destination;
    bool is_host_port;
    bool is_http; /* plain requests follow, which the host's proxy takes without a tunnel */
};

struct dial_outcome {
    struct policy_question question; /* the last that was asked, or that for the address connected to */
    struct decision decision;
    const struct upstream *http_proxy; /* if the stream leads to this proxy instead of to the server */
};

/*
 * Gets a stream to own, or else `err`: denied by the policy, timeout, too_large at the cap on lookups,
 * or another code for a failure of the network. The dial is freed afterwards.
 */
typedef void dial_fn(void *context, struct stream *stream, const struct dial_outcome *outcome,
                     const struct error *err);

struct dial *dial_start(const struct dial_setup *setup, dial_fn *done, void *context);
/* For new rules. If they refuse the destination, this reports that now, before anything more leaves. */
void dial_reconsider(struct dial *dial);
void dial_cancel(struct dial *dial);
