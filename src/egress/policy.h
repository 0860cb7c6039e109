/* Where a sandbox may connect. No I/O: the caller looks names up and knows the host's addresses. */
#pragma once

#include "base/json.h"
#include "egress/destination.h"

struct policy;

/* `network` is as for egress_create(). */
struct policy *policy_create(const json_t *network, struct error *err);
void policy_destroy(struct policy *policy);

struct policy_question {
    const struct destination *destination;
    bool is_host_port;              /* it came through a listener that --host-port made */
    const struct address *resolved; /* one of the name's addresses, or NULL before any lookup */
    bool is_own;                    /* that address, or the destination's, leads to the host itself */
};

enum verdict {
    VERDICT_DENY,    /* `why` says what was refused, why, and the way out */
    VERDICT_ALLOW,   /* connect to `address`, and to nothing else */
    VERDICT_RESOLVE, /* look the name up, and ask again about each address */
};

/* The one decision, for every path that traffic takes. */
enum verdict policy_decide(const struct policy *policy, const struct policy_question *question,
                           struct address *address, struct error *why);
