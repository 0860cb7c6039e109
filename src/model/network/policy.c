#include "model/network/policy.h"

#include "lib/base/text.h"

#include <stdio.h>

enum mode {
    MODE_NONE,
    MODE_ALLOWLIST,
    MODE_PUBLIC,
    MODE_COUNT,
};

static const char *const mode_names[] = {"none", "allowlist", "public"};

struct rules {
    struct rule *items;
    size_t count;
};

struct policy {
    char *sandbox;
    enum mode mode;
    json_t *pins; /* canonical name to address text */
    struct rules allow, deny;
};

static int read_pins(struct policy *policy, json_t *hosts, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach(hosts, name, value) {
        AUTO_FREE char *text = xasprintf("%s:%s", name, json_string_value(value) ?: "");
        AUTO_FREE char *canonical = NULL;
        AUTO_FREE char *address = NULL;
        if (egress_parse_pin(text, &canonical, &address, err) < 0)
            return -1;
        json_object_set_new(policy->pins, canonical, json_string(address));
    }
    return 0;
}

static int read_rules(struct rules *rules, const char *const *list, struct error *err)
{
    size_t count = strv_length(list);
    rules->items = xcalloc(count, sizeof(struct rule));
    for (; rules->count < count; rules->count++)
        if (rule_parse(list[rules->count], &rules->items[rules->count], err) < 0)
            return -1;
    return 0;
}

struct policy *policy_create(const char *sandbox, const struct network_config *network, struct error *err)
{
    const char *name = network->mode;
    enum mode mode = 0;
    while (mode < MODE_COUNT && !streq(name, mode_names[mode]))
        mode++;
    if (mode == MODE_COUNT) {
        fail(err, ERR_INVALID_ARGUMENT, "\"%s\" is not a network mode", name);
        error_hint(err, "use --net public, allowlist or none");
        return NULL;
    }
    struct policy *policy = NEW(struct policy);
    *policy = (struct policy){xstrdup(sandbox), mode, json_object()};
    if (read_pins(policy, network->hosts, err) == 0 && read_rules(&policy->allow, network->allow, err) == 0 &&
        read_rules(&policy->deny, network->deny, err) == 0) {
        for (struct rule *rule = policy->allow.items; rule < policy->allow.items + policy->allow.count;
             rule++)
            rule->public_only = strv_has(network->public_only, rule->text);
        return policy;
    }
    policy_destroy(policy);
    return NULL;
}

void policy_destroy(struct policy *policy)
{
    if (!policy)
        return;
    json_decref(policy->pins);
    free(policy->allow.items);
    free(policy->deny.items);
    free(policy->sandbox);
    free(policy);
}

/* What is known of a connection. */
struct facts {
    const struct destination *destination;
    const struct address *address; /* NULL until a name has been looked up */
    const char *inward;            /* "a private address" and so on, or NULL if it counts as public */
    bool on_host, link_local;
};

/* An address that is not public takes a rule that names it. Whoever runs a name's DNS could lead it to a
 * cloud's metadata service, so a link-local address is not named by any name. */
static const struct rule *find_rule(const struct rules *rules, const struct facts *facts, bool must_name_it)
{
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        if (must_name_it && (rule->public_only || !rule_is_specific(rule)))
            continue;
        if (rule_matches_host(rule, facts->destination) && !(must_name_it && facts->link_local))
            return rule;
        if (facts->address && rule_matches_address(rule, facts->address, facts->destination->port))
            return rule;
    }
    return NULL;
}

static void suggest(const struct policy *policy, const char *verb, const char *rule,
                    struct decision *decision)
{
    const char *quote = strpbrk(rule, "*[") ? "'" : "";
    snprintf(decision->command, sizeof(decision->command), "hutch net %s %s %s%s%s", verb, policy->sandbox,
             quote, rule, quote);
}

static enum verdict conclude(struct decision *decision, enum verdict verdict, const char *kind,
                             const char *rule)
{
    snprintf(decision->rule, sizeof(decision->rule), "%s %s", kind, rule);
    return decision->verdict = verdict;
}

/* `net rm` would take that allow rule too. */
static bool is_also_allowed(const struct policy *policy, const struct rule *rule)
{
    for (size_t i = 0; i < policy->allow.count; i++)
        if (streq(policy->allow.items[i].text, rule->text))
            return !strpbrk(rule->text, "*/");
    return false;
}

static enum verdict deny_by_rule(const struct policy *policy, const struct facts *facts,
                                 const struct rule *rule, struct decision *decision)
{
    fail(&decision->why, ERR_DENIED, "%s was refused by the rule: deny %s",
         destination_format(facts->destination, 0).text, rule->text);
    /* Without a wildcard or a range, removing the rule would let through no other host. */
    if (is_also_allowed(policy, rule)) {
        error_hint(&decision->why,
                   "if that rule is a mistake, on the host: hutch net rm %s '%s' && hutch net allow %s '%s'",
                   policy->sandbox, rule->text, policy->sandbox, rule->text);
    } else if (!strpbrk(rule->text, "*/")) {
        suggest(policy, "rm", rule->text, decision);
        error_hint(&decision->why, "if that rule is a mistake, on the host: %s", decision->command);
    } else {
        error_hint(&decision->why, "that rule covers other hosts too; on the host, see: hutch net ls %s",
                   policy->sandbox);
    }
    return conclude(decision, VERDICT_DENY, "deny", rule->text);
}

/* A name's address is left out of the message: the sandbox has no business mapping the private network. */
static enum verdict deny_by_mode(const struct policy *policy, const struct facts *facts,
                                 struct decision *decision)
{
    const struct destination *destination = facts->destination;
    struct destination_text where = destination_format(destination, 0);
    struct error *why = &decision->why;
    if (policy->mode == MODE_NONE) {
        fail(why, ERR_DENIED, "%s was refused: this sandbox has no network (--net none)", where.text);
        error_hint(why, "use a sandbox with --allow HOST, or with --host-port PORT for a server on the host");
        return conclude(decision, VERDICT_DENY, "--net", mode_names[policy->mode]);
    }
    suggest(policy, "allow", where.text, decision);
    if (facts->inward)
        fail(why, ERR_DENIED, "%s was refused: it %s %s, and no rule names it", where.text,
             destination->is_address ? "is" : "leads to", facts->inward);
    else
        fail(why, ERR_DENIED, "%s was refused: no rule of this sandbox allows it", where.text);
    if (facts->link_local && !destination->is_address) {
        AUTO_FREE char *rule = xasprintf(address_is_ipv4(facts->address) ? "%s:%d" : "[%s]:%d",
                                         address_format(facts->address).text, destination->port);
        suggest(policy, "allow", rule, decision);
        error_hint(why, "on the host, `hutch net log %s` shows the way to allow it", policy->sandbox);
    } else if (facts->on_host) {
        error_hint(why,
                   "for a server on the host, create the sandbox with --host-port %d and connect to "
                   "127.0.0.1:%d; or, on the host: %s",
                   destination->port, destination->port, decision->command);
    } else {
        error_hint(why, "on the host: %s", decision->command);
    }
    return conclude(decision, VERDICT_DENY, "--net", mode_names[policy->mode]);
}

static bool is_localhost(const char *name)
{
    const char *dot = strrchr(name, '.');
    return streq(dot ? dot + 1 : name, "localhost");
}

static struct facts gather(const struct policy *policy, const struct policy_question *question,
                           struct decision *decision)
{
    const struct destination *destination = &question->destination;
    struct facts facts = {destination, &decision->address};
    if (destination->is_address)
        decision->address = destination->address;
    else if (address_parse(json_get_string(policy->pins, destination->host, ""), &decision->address))
        decision->is_pinned = true;
    else if (is_localhost(destination->host))
        address_parse("127.0.0.1", &decision->address);
    else if (question->is_resolved)
        decision->address = question->address;
    else
        facts.address = NULL;
    if (!facts.address || decision->is_pinned)
        return facts;

    enum address_class class = address_classify(facts.address);
    facts.on_host = class == ADDRESS_LOOPBACK || question->is_own;
    facts.link_local = class == ADDRESS_LINK_LOCAL;
    facts.inward = class != ADDRESS_PUBLIC ? address_class_text(class)
                   : question->is_own      ? "an address of the host itself"
                                           : NULL;
    return facts;
}

/* Linux connects to loopback when it is given 0.0.0.0 or ::, so a rule that denies loopback denies these. */
static const struct rule *find_denial(const struct policy *policy, struct facts facts)
{
    static const char *const aliases[][2] = {{"0.0.0.0", "127.0.0.1"}, {"::", "::1"}};
    const struct rule *rule = find_rule(&policy->deny, &facts, false);
    if (rule || !facts.address)
        return rule;
    struct address_text text = address_format(facts.address);
    struct address loopback;
    facts.address = &loopback;
    FOR_EACH(alias, aliases)
        if (streq(text.text, (*alias)[0]) && address_parse((*alias)[1], &loopback))
            return find_rule(&policy->deny, &facts, false);
    return NULL;
}

static enum verdict decide(const struct policy *policy, const struct policy_question *question,
                           struct decision *decision)
{
    *decision = (struct decision){0};
    struct facts facts = gather(policy, question, decision);
    const struct rule *rule = find_denial(policy, facts);
    if (rule)
        return deny_by_rule(policy, &facts, rule, decision);
    if (question->is_host_port)
        return conclude(decision, VERDICT_ALLOW, "--host-port",
                        strchr(destination_format(facts.destination, 0).text, ':') + 1);

    enum verdict pass = facts.address ? VERDICT_ALLOW : VERDICT_RESOLVE;
    rule = policy->mode == MODE_NONE ? NULL : find_rule(&policy->allow, &facts, facts.inward);
    if (rule)
        return conclude(decision, pass, "allow", rule->text);
    if (policy->mode == MODE_PUBLIC && !facts.inward)
        return conclude(decision, pass, "--net", mode_names[policy->mode]);
    return deny_by_mode(policy, &facts, decision);
}

/* A name must pass by itself first, so that an open connection is judged just as a new one would be. */
enum verdict policy_decide(const struct policy *policy, const struct policy_question *question,
                           struct decision *decision)
{
    struct policy_question unresolved = {question->destination, question->is_host_port};
    if (question->is_resolved && decide(policy, &unresolved, decision) == VERDICT_DENY)
        return VERDICT_DENY;
    return decide(policy, question, decision);
}
