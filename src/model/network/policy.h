/* Where a sandbox may connect. No I/O: the caller looks names up and knows the host's addresses. */
#pragma once

#include "model/network/rule.h"

struct policy;

/* `sandbox` is its name, for the commands that decisions suggest. */
struct policy *policy_create(const char *sandbox, const struct network_config *network, struct error *err);
void policy_destroy(struct policy *policy);

struct policy_question {
    struct destination destination;
    bool is_host_port; /* it came through a listener that --host-port made */
    bool is_resolved;  /* `address` is one of the name's, from a lookup */
    struct address address;
    bool is_own; /* that address, or the destination's, leads to the host itself */
};

enum verdict {
    VERDICT_DENY,
    VERDICT_ALLOW,   /* connect to `address`, and to nothing else */
    VERDICT_RESOLVE, /* nothing is against the name: look it up, and ask again about each address */
};

struct decision {
    enum verdict verdict;
    struct address address;
    bool is_pinned;
    char rule[sizeof(((struct rule *)0)->text) + 8]; /* "allow example.com", or the option that decided */
    /* For a denial. */
    struct error why;  /* fit for the sandbox to read */
    char command[400]; /* that would allow it; empty if none can without opening other hosts */
};

/* The one decision, for every path that traffic takes. */
enum verdict policy_decide(const struct policy *policy, const struct policy_question *question,
                           struct decision *decision);
