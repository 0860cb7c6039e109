/* One --allow or --deny rule: a name pattern or a range of addresses, with an optional port. No I/O. */
#pragma once

#include "lib/base/strv.h"
#include "model/network/destination.h"
#include "model/network/network_config.h"

enum {
    RULES_MAX = 1000
}; /* in each list */

struct rule {
    char text[sizeof(struct destination_text) + sizeof("/128")]; /* its canonical form */
    char pattern[HOST_NAME_LENGTH_MAX + 1];                      /* empty for a range */
    struct address first;
    int bits;         /* of the prefix, counting IPv4 in its mapped form */
    int port;         /* 0 for any */
    bool public_only; /* it came from a file that the user did not vouch for */
};

/* Refuses a rule that could never match. */
int rule_parse(const char *text, struct rule *rule, struct error *err);

/* "**" alone matches any destination, addresses too. Other patterns match names alone. */
bool rule_matches_host(const struct rule *rule, const struct destination *destination);
bool rule_matches_address(const struct rule *rule, const struct address *address, int port);
/* A full name, an address or a range, as opposed to a wildcard or all addresses. */
bool rule_is_specific(const struct rule *rule);

/*
 * These two give `network` new lists, which last until record_clear(network). After a failure it is of no
 * use. The first adds a rule to the list "allow" or "deny", or with "rm" takes it from both.
 */
int network_change_rule(struct network_config *network, const char *action, const char *text,
                        bool public_only, struct error *err);
/* `public_only` applies to the allow rules that are new. */
int network_replace_rules(struct network_config *network, const char *const *allow, const char *const *deny,
                          bool public_only, struct error *err);
