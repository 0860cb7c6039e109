#include "model/network/rule.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <stdio.h>

enum {
    IPV4_OFFSET = 96
};

static struct address masked(struct address address, int bits)
{
    for (int i = bits; i < 128; i++)
        address.bytes[i / 8] &= ~(0x80 >> i % 8);
    return address;
}

static int set_range(struct rule *rule, const struct address *address, const char *length, struct error *err)
{
    int offset = address_is_ipv4(address) ? IPV4_OFFSET : 0;
    int64_t bits = 128 - offset;
    if (length && parse_integer(length, 0, 128 - offset, &bits, err) < 0)
        return error_prefix(err, "the length of its prefix");
    rule->bits = (int)bits + offset;
    rule->first = masked(*address, rule->bits);
    if (!address_equal(&rule->first, address)) {
        fail(err, ERR_INVALID_ARGUMENT, "the address has bits beyond its prefix");
        return error_hint(err, "write %s/%d for the range, or %s alone", address_format(&rule->first).text,
                          (int)bits, address_format(address).text);
    }
    if (rule->bits == 128 && address_classify(address) == ADDRESS_MULTICAST)
        return fail(err, ERR_INVALID_ARGUMENT, "no TCP connection goes to a multicast address");
    return 0;
}

/* With each wildcard taken for a label, a pattern must be a name. */
static int set_pattern(struct rule *rule, const char *host, struct error *err)
{
    AUTO_FREE char *example = xstrdup(host);
    for (char *at = example; (at = strchr(at, '*'));) {
        size_t stars = strspn(at, "*");
        if (stars > 2 || (at > example && at[-1] != '.') || (at[stars] && at[stars] != '.')) {
            fail(err, ERR_INVALID_ARGUMENT, "a wildcard must be a whole label");
            return error_hint(err, "* is one label and ** any number, as in *.example.com");
        }
        memset(at, 'w', stars);
    }
    struct destination parsed;
    if (isdigit((unsigned char)*host) && !host[strspn(host, "0123456789.*")]) {
        fail(err, ERR_INVALID_ARGUMENT, "it is neither a name nor an IPv4 address in dotted decimal");
        return error_hint(err, "write a range of addresses like 10.0.0.0/8");
    }
    if (destination_parse(example, 1, &parsed, err) < 0)
        return -1;
    if (parsed.is_address)
        return fail(err, ERR_INVALID_ARGUMENT, "write the address as %s", parsed.host);
    for (size_t i = 0; parsed.host[i]; i++)
        rule->pattern[i] = host[i] == '*' ? '*' : parsed.host[i];
    return 0;
}

static void format_rule(struct rule *rule)
{
    bool ipv4 = address_is_ipv4(&rule->first), bracketed = !*rule->pattern && !ipv4;
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, bracketed ? "[%s]" : "%s",
               *rule->pattern ? rule->pattern : address_format(&rule->first).text);
    if (!*rule->pattern && rule->bits < 128)
        buf_printf(&text, "/%d", rule->bits - (ipv4 ? IPV4_OFFSET : 0));
    if (rule->port)
        buf_printf(&text, ":%d", rule->port);
    snprintf(rule->text, sizeof(rule->text), "%s", text.data);
}

/* Cuts `text` at the last `separator` from `from` on, and returns what followed it. */
static char *cut_last(char *from, char separator)
{
    char *at = strrchr(from, separator);
    if (at)
        *at++ = '\0';
    return at;
}

static int parse(char *text, struct rule *rule, struct error *err)
{
    if (strstr(text, "://")) {
        fail(err, ERR_INVALID_ARGUMENT, "a rule names a host, not a URL");
        return error_hint(err, "write HOST or HOST:PORT");
    }
    /* The colons of an IPv6 address without brackets are no port's, unless they follow its prefix. */
    char *tail = strpbrk(text, "]/");
    bool bare_ipv6 = !tail && strchr(text, ':') != strrchr(text, ':');
    char *port = bare_ipv6 ? NULL : cut_last(tail ?: text, ':');
    int64_t number = 0;
    if (port && !streq(port, "*") && parse_integer(port, 1, UINT16_MAX, &number, err) < 0)
        return error_prefix(err, "its port");
    rule->port = (int)number;

    char *length = cut_last(text, '/');
    size_t size = strlen(text);
    bool bracketed = size > 2 && *text == '[' && text[size - 1] == ']';
    AUTO_FREE char *inner = bracketed ? xstrndup(text + 1, size - 2) : xstrdup(text);
    struct address address;
    if (address_parse(inner, &address))
        return set_range(rule, &address, length, err);
    if (length) {
        fail(err, ERR_INVALID_ARGUMENT, "only an address can have a /, and paths are not judged");
        return error_hint(err, "write HOST, HOST:PORT, or a range like 10.0.0.0/8");
    }
    if (strchr(text, ':'))
        return fail(err, ERR_INVALID_ARGUMENT, "it is not an IPv6 address");
    return set_pattern(rule, !*text && rule->port ? "**" : text, err);
}

int rule_parse(const char *text, struct rule *rule, struct error *err)
{
    static const char blanks[] = " \t\r\n";
    AUTO_FREE char *copy = xstrdup(text + strspn(text, blanks));
    for (size_t size = strlen(copy); size > 0 && strchr(blanks, copy[size - 1]);)
        copy[--size] = '\0';
    struct rule parsed = {0};
    if (parse(copy, &parsed, err) < 0)
        return error_prefix(err, "the rule \"%.300s\" can never match", text);
    format_rule(&parsed);
    *rule = parsed;
    return 0;
}

static const char *next_label(const char *at)
{
    at += strcspn(at, ".");
    return at + (*at == '.');
}

/* On a mismatch, only the latest "**" need take one more label, so the work is at most quadratic. */
static bool pattern_matches(const char *pattern, const char *name)
{
    const char *after_stars = NULL, *resume = NULL;
    while (*name) {
        size_t size = strcspn(pattern, ".");
        if (after_prefix(pattern, "**")) {
            after_stars = pattern = next_label(pattern);
            resume = name;
        } else if (*pattern == '*' || (size == strcspn(name, ".") && strncmp(pattern, name, size) == 0)) {
            pattern = next_label(pattern);
            name = next_label(name);
        } else if (after_stars) {
            pattern = after_stars;
            name = resume = next_label(resume);
        } else {
            return false;
        }
    }
    while (after_prefix(pattern, "**"))
        pattern = next_label(pattern);
    return !*pattern;
}

bool rule_matches_host(const struct rule *rule, const struct destination *destination)
{
    if (!*rule->pattern || (rule->port && rule->port != destination->port))
        return false;
    return destination->is_address ? streq(rule->pattern, "**")
                                   : pattern_matches(rule->pattern, destination->host);
}

bool rule_matches_address(const struct rule *rule, const struct address *address, int port)
{
    if (*rule->pattern || (rule->port && rule->port != port))
        return false;
    struct address compared = address_is_ipv4(&rule->first) ? address_unwrap(address) : *address;
    struct address first = masked(compared, rule->bits);
    return address_is_ipv4(&compared) == address_is_ipv4(&rule->first) && address_equal(&first, &rule->first);
}

bool rule_is_specific(const struct rule *rule)
{
    if (*rule->pattern)
        return !strchr(rule->pattern, '*');
    return rule->bits > (address_is_ipv4(&rule->first) ? IPV4_OFFSET : 0);
}

/* Takes a rule from a list, and with `appends` puts it at the end. Returns whether it was there. */
static bool edit_list(struct network_config *network, const char *const **list, const char *text,
                      bool appends)
{
    bool was_there = strv_has(*list, text);
    if (!was_there && !appends)
        return false;
    const char **edited = record_allocate(network, (strv_length(*list) + 2) * sizeof(*edited)),
               **next = edited;
    FOR_EACH_STRING(item, *list)
        if (!streq(*item, text))
            *next++ = *item;
    *next = appends ? record_copy_text(network, text) : NULL;
    *list = edited;
    return was_there;
}

int network_change_rule(struct network_config *network, const char *action, const char *text,
                        bool public_only, struct error *err)
{
    struct rule rule;
    if (rule_parse(text, &rule, err) < 0)
        return -1;
    if (streq(action, "rm")) {
        edit_list(network, &network->public_only, rule.text, false);
        bool allowed = edit_list(network, &network->allow, rule.text, false);
        if (edit_list(network, &network->deny, rule.text, false) || allowed)
            return 0;
        return fail(err, ERR_NOT_FOUND, "there is no rule %s", rule.text);
    }
    bool allows = streq(action, "allow");
    if (allows && streq(network->mode, "none")) {
        fail(err, ERR_INVALID_ARGUMENT, "the rule \"%s\" can never match: the sandbox has --net none",
             rule.text);
        return error_hint(err, "create the sandbox with --net allowlist");
    }
    if (allows)
        edit_list(network, &network->public_only, rule.text, public_only);
    const char *const **list = allows ? &network->allow : &network->deny;
    edit_list(network, list, rule.text, true);
    if (strv_length(*list) > RULES_MAX)
        return fail(err, ERR_TOO_LARGE, "a sandbox can have at most %d %s rules", RULES_MAX, action);
    return 0;
}

int network_replace_rules(struct network_config *network, const char *const *allow, const char *const *deny,
                          bool public_only, struct error *err)
{
    static const char *const none[] = {NULL};
    struct network_config old = *network;
    network->allow = network->deny = network->public_only = none;
    for (struct rule rule; allow && *allow; allow++) {
        if (rule_parse(*allow, &rule, err) < 0)
            return -1;
        bool is_limited = strv_has(old.allow, rule.text) ? strv_has(old.public_only, rule.text) : public_only;
        if (network_change_rule(network, "allow", rule.text, is_limited, err) < 0)
            return -1;
    }
    for (; deny && *deny; deny++)
        if (network_change_rule(network, "deny", *deny, false, err) < 0)
            return -1;
    return 0;
}
