/* Where a sandbox may connect, and where a secret may go: destinations, rules, proxies and substitution. */
#include "fuzz.h"

#include "confined/proxy/upstream.h"
#include "confined/secrets/filters.h"
#include "http_messages.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "model/network/policy.h"

#include <arpa/inet.h>

/* What is judged, shown and looked up is one and the same, and a resolver takes no name for an address. */
static void check_destination(const struct destination *destination)
{
    struct destination again;
    struct error err;
    REQUIRE(destination->port >= 1 && destination->port <= UINT16_MAX);
    REQUIRE(destination_parse(destination_format(destination, 0).text, 0, &again, &err) == 0);
    REQUIRE(streq(again.host, destination->host) && again.port == destination->port);
    REQUIRE(again.is_address == destination->is_address &&
            address_equal(&again.address, &destination->address));
    const char *host = destination->host;
    EXPECT("name", streq(host, "www.example.com") && destination->port == 8080);
    EXPECT("url", destination->is_address && destination->port == 81);
    REQUIRE(destination->is_address || (!host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.")] &&
                                        !inet_aton(host, &(struct in_addr){0})));
}

static void check_text(struct bytes input)
{
    AUTO_FREE char *text = text_of(input);
    AUTO_FREE char *name = NULL;
    AUTO_FREE char *pinned = NULL;
    struct destination destination;
    struct rule rule, again;
    struct address address;
    struct error err;
    const char *rest;
    if (destination_parse(text, 443, &destination, &err) == 0)
        check_destination(&destination);
    if (destination_parse_url(text, &destination, &rest, &err) == 0) {
        check_destination(&destination);
        REQUIRE(strchr("/?", *rest));
    }
    if (egress_parse_pin(text, &name, &pinned, &err) == 0)
        REQUIRE(address_parse(pinned, &address) && destination_parse(name, 1, &destination, &err) == 0 &&
                streq(destination.host, name) && !destination.is_address);
    EXPECT("pin", name && streq(name, "db.example"));
    /* Rules are stored as their canonical text. */
    if (rule_parse(text, &rule, &err) == 0) {
        REQUIRE(rule_parse(rule.text, &again, &err) == 0 && streq(again.text, rule.text));
        REQUIRE(streq(again.pattern, rule.pattern) && again.port == rule.port && again.bits == rule.bits);
        EXPECT("pattern", streq(rule.pattern, "**.*.example.com"));
        EXPECT("range", !*rule.pattern && rule.port == 443);
        REQUIRE(*rule.pattern || rule_matches_address(&again, &rule.first, rule.port));
    }
}

enum {
    LABELS_MAX = HOST_NAME_LENGTH_MAX / 2 + 1
};

/* Another way to match: `reached[i]` says that the pattern so far can stand for the first i labels. */
static bool name_fits(const char *pattern, const char *name)
{
    struct bytes labels[LABELS_MAX];
    size_t count = 0;
    for (struct bytes rest = {name, strlen(name)}; rest.length > 0;)
        labels[count++] = take_until(&rest, ".");
    bool reached[LABELS_MAX + 1] = {true};
    for (struct bytes rest = {pattern, strlen(pattern)}; rest.length > 0;) {
        struct bytes part = take_until(&rest, ".");
        if (same_bytes(part, (struct bytes){"**", 2})) {
            for (size_t i = 1; i <= count; i++)
                reached[i] |= reached[i - 1];
            continue;
        }
        for (size_t i = count; i > 0; i--)
            reached[i] = reached[i - 1] && (*part.data == '*' || same_bytes(part, labels[i - 1]));
        reached[0] = false;
    }
    return reached[count];
}

/* Whether a rule of the list covers the destination, or the address unless that is NULL. */
static bool is_listed(const char *const *list, const struct destination *destination,
                      const struct address *address, bool only_specific)
{
    for (size_t i = 0; list && list[i]; i++) {
        struct rule rule;
        struct error err;
        REQUIRE(rule_parse(list[i], &rule, &err) == 0);
        bool fits = *rule.pattern && (!rule.port || rule.port == destination->port) &&
                    (destination->is_address ? streq(rule.pattern, "**")
                                             : name_fits(rule.pattern, destination->host));
        REQUIRE(fits == rule_matches_host(&rule, destination));
        if ((fits || (address && rule_matches_address(&rule, address, destination->port))) &&
            (!only_specific || rule_is_specific(&rule)))
            return true;
    }
    return false;
}

/* The lines are "allow RULE", "public RULE", "deny RULE", "rm RULE" and "pin NAME:IP". */
static void read_network(struct bytes input, struct network_config *network)
{
    while (input.length > 0) {
        struct bytes line = take_until(&input, "\n");
        AUTO_FREE char *verb = text_of(take_until(&line, " "));
        AUTO_FREE char *text = text_of(line);
        AUTO_FREE char *name = NULL;
        AUTO_FREE char *address = NULL;
        struct error err;
        if (streq(verb, "allow") || streq(verb, "deny") || streq(verb, "rm"))
            network_change_rule(network, verb, text, false, &err);
        else if (streq(verb, "public"))
            network_change_rule(network, "allow", text, true, &err);
        else if (egress_parse_pin(text, &name, &address, &err) == 0)
            json_object_set_new(network->hosts, name, json_string(address));
    }
}

/* The first line is a destination, and the second any address that its name led to. */
static void check_decision(struct bytes input)
{
    static const char *const modes[] = {"none", "allowlist", "public"};
    unsigned mode = take_choice(&input, COUNT(modes));
    struct policy_question question = {.is_own = take_choice(&input, 2)};
    AUTO_FREE char *authority = take_line(&input);
    AUTO_FREE char *resolved = take_line(&input);
    const struct destination *destination = &question.destination;
    struct error err;
    if (destination_parse(authority, 443, &question.destination, &err) < 0)
        return;
    question.is_resolved = address_parse(resolved, &question.address);
    AUTO_JSON json_t *pins = json_object();
    AUTO_RECORD struct network_config network = {.mode = modes[mode], .hosts = pins};
    read_network(input, &network);
    struct policy *policy = policy_create("box", &network, &err);
    REQUIRE(policy);
    struct decision decision;
    enum verdict verdict = policy_decide(policy, &question, &decision);
    policy_destroy(policy);
    EXPECT("allowed-by-pattern", verdict == VERDICT_ALLOW);
    EXPECT("named-private-range", verdict == VERDICT_ALLOW);
    EXPECT("pinned", verdict == VERDICT_ALLOW && decision.is_pinned);
    if (verdict == VERDICT_DENY) {
        REQUIRE(decision.why.code == ERR_DENIED && *decision.why.hint);
        return;
    }

    const struct address *address = verdict == VERDICT_ALLOW ? &decision.address : NULL;
    REQUIRE(mode != 0 && !is_listed(network.deny, destination, address, false));
    REQUIRE(mode != 1 || is_listed(network.allow, destination, address, false));
    REQUIRE(address || !(destination->is_address || question.is_resolved));
    if (!address || decision.is_pinned || (address_classify(address) == ADDRESS_PUBLIC && !question.is_own))
        return;
    /* Only a rule of the user's own that names it leads inward. */
    AUTO_FREE const char **vouched = xcalloc(strv_length(network.allow) + 1, sizeof(*vouched));
    for (size_t i = 0, count = 0; network.allow && network.allow[i]; i++)
        if (!strv_has(network.public_only, network.allow[i]))
            vouched[count++] = network.allow[i];
    REQUIRE(is_listed(vouched, destination, address, true));
}

/* The lines are a destination, https_proxy and no_proxy. */
static void check_upstream(struct bytes input)
{
    AUTO_FREE char *authority = take_line(&input);
    AUTO_FREE char *proxy = take_line(&input);
    AUTO_FREE char *exempt = take_line(&input);
    AUTO_FREE char *proxy_variable = xasprintf("https_proxy=%s", proxy);
    AUTO_FREE char *exempt_variable = xasprintf("no_proxy=%s", exempt);
    struct destination destination;
    struct upstream upstream;
    struct error err;
    if (destination_parse(authority, 443, &destination, &err) < 0)
        return;
    /* setenv() would keep every value for good. */
    char **real = environ, *variables[] = {proxy_variable, exempt_variable, NULL};
    environ = variables;
    int chosen = upstream_choose(&destination, false, &upstream, &err);
    environ = real;
    REQUIRE(chosen != 0 || !*proxy || *exempt);
    REQUIRE(chosen >= 0 || !strstr(err.message, "hunter2"));
    if (chosen <= 0)
        return;
    check_destination(&upstream.proxy);
    EXPECT("proxy-with-password", upstream.proxy.port == 3128 && *upstream.authorization);
    const char *encoded = after_prefix(upstream.authorization, "Basic ");
    AUTO_BUF struct buf credentials = {0};
    REQUIRE(encoded ? base64_append_decoded(&credentials, encoded, strlen(encoded)) &&
                          memchr(credentials.data, ':', credentials.length)
                    : !*upstream.authorization);
}

/* The input is a request within a tunnel to a host that has a secret. */
static void check_substitution(struct bytes input)
{
    static const struct destination tunnel = {"api.example", 443};
    AUTO_MESSAGES struct messages read = read_messages(input, HTTP_REQUESTS, WHOLE, NULL);
    struct http_head *request = &read.items[0].head;
    struct destination named;
    struct error err;
    if (read.count == 0 || filter_confine(&(struct origin){tunnel}, request, NULL, &err) < 0)
        return;
    REQUIRE(http_count(request, "Host") == 1 && (*request->target == '/' || streq(request->target, "*")));
    REQUIRE(destination_parse(http_get(request, "Host"), 443, &named, &err) == 0 &&
            streq(named.host, tunnel.host) && named.port == tunnel.port);
    REQUIRE(strcasecmp(request->method, "TRACE") != 0);

    /* Nothing but that header changes. */
    AUTO_HEAD struct http_head before = copy_head(request);
    if (substitute_secret(request, "Authorization", "placeholder", "hunter2")) {
        const char *value = http_get(request, "Authorization");
        EXPECT("secret-as-bearer", streq(value, "Bearer hunter2"));
        EXPECT("secret-in-basic", streq(value, "Basic bWU6aHVudGVyMg=="));
        REQUIRE(http_count(request, "Authorization") == 1);
        REQUIRE(strstr(value, "hunter2") || after_prefix(value, "Basic "));
        http_remove(request, "Authorization");
        http_remove(&before, "Authorization");
    }
    REQUIRE(same_head(request, &before));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const checks[])(struct bytes) = {check_text, check_decision, check_upstream,
                                                   check_substitution};
    struct bytes input = {(const char *)data, size};
    unsigned choice = take_choice(&input, COUNT(checks));
    checks[choice](input);
    return 0;
}
