/* Rules, the decision, and the choice of the host's own proxy. Nothing here opens a connection. */
#include "confined/proxy/upstream.h"
#include "lib/base/text.h"
#include "model/network/policy.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct destination destination_of(const char *authority)
{
    struct destination destination;
    assert_int_equal(destination_parse(authority, 80, &destination, &(struct error){0}), 0);
    return destination;
}

static void rules_have_one_spelling(void **state)
{
    static const char *const cases[][2] = {
        {" Example.COM.\r\n", "example.com"},
        {"*.Example.com:443", "*.example.com:443"},
        {":22", "**:22"},
        {"a.com:*", "a.com"},
        {"10.0.0.0/8:5432", "10.0.0.0/8:5432"},
        {"10.0.0.5/32", "10.0.0.5"},
        {"::ffff:10.0.0.5", "10.0.0.5"},
        {"FD00::/8", "[fd00::]/8"},
        {"fd00::/8:80", "[fd00::]/8:80"},
        {"[::1]:80", "[::1]:80"},
        {"::1", "[::1]"},
        {"1password.com", "1password.com"},
    };
    FOR_EACH(item, cases) {
        struct rule rule, again;
        struct error err;
        assert_int_equal(rule_parse((*item)[0], &rule, &err), 0);
        assert_string_equal(rule.text, (*item)[1]);
        assert_int_equal(rule_parse(rule.text, &again, &err), 0);
        assert_memory_equal(&rule, &again, sizeof(rule));
    }
}

static void rules_that_cannot_match_are_refused(void **state)
{
    static const char *const cases[] = {
        "",           "https://a.com", "a.com/path", "a*.com",       "***.com",
        "a..com",     ".a.com",        "a.com:0",    "a.com:65536",  "a.com:",
        "10.*.*.*",   "010.0.0.1",     "0x7f.1",     "10.0.0.1/8",   "10.0.0.0/33",
        "user@a.com", "a b.com",       "a.com\x01",  "b\xc3\xbc.de", "224.0.0.1",
        "[a.com]",    "a:b:c",         "*.1",        "a.com,b.com",
    };
    FOR_EACH(text, cases) {
        struct rule rule;
        struct error err;
        if (rule_parse(*text, &rule, &err) == 0)
            fail_msg("\"%s\" was taken", *text);
        assert_non_null(strstr(err.message, "can never match"));
    }
}

/* Labels are single letters here, and "D" stands for "**". */
static bool plainly_matches(const char *pattern, const char *name)
{
    if (*pattern == 'D')
        return plainly_matches(pattern + 1, name) || (*name && plainly_matches(pattern, name + 1));
    if (!*pattern || !*name)
        return *pattern == *name;
    return (*pattern == '*' || *pattern == *name) && plainly_matches(pattern + 1, name + 1);
}

static char *random_labels(unsigned *seed, const char *alphabet, char letters[8])
{
    struct buf dotted = {0};
    int count = 1 + rand_r(seed) % 6;
    for (int i = 0; i < count; i++) {
        letters[i] = alphabet[rand_r(seed) % strlen(alphabet)];
        buf_printf(&dotted, "%s%.*s", i ? "." : "", letters[i] == 'D' ? 2 : 1,
                   letters[i] == 'D' ? "**" : &letters[i]);
    }
    letters[count] = '\0';
    return buf_take(&dotted);
}

static void wildcards_match_as_their_definition_does(void **state)
{
    unsigned seed = 5;
    for (int round = 0; round < 20000; round++) {
        char pattern[8], name[8];
        AUTO_FREE char *text = random_labels(&seed, "ab*D", pattern);
        AUTO_FREE char *host = random_labels(&seed, "ab", name);
        struct rule rule;
        struct destination destination = destination_of(host);
        assert_int_equal(rule_parse(text, &rule, &(struct error){0}), 0);
        assert_int_equal(rule_matches_host(&rule, &destination), plainly_matches(pattern, name));
    }
}

static void the_policy_decides(void **state)
{
    static const struct {
        const char *mode, *allow, *deny, *authority, *resolved;
        enum verdict verdict;
        const char *text; /* the address allowed, or the end of the command that would allow it */
        bool is_own, is_host_port;
    } cases[] = {
        {"public", NULL, NULL, "a.example", NULL, VERDICT_RESOLVE},
        {"public", NULL, NULL, "a.example", "11.0.0.1", VERDICT_ALLOW, "11.0.0.1"},
        {"public", NULL, NULL, "a.example", "10.0.0.1", VERDICT_DENY, "allow box a.example:80"},
        {"public", NULL, NULL, "a.example", "11.0.0.1", VERDICT_DENY, .is_own = true},
        {"public", NULL, NULL, "11.0.0.1", NULL, VERDICT_DENY, .is_own = true},
        {"public", NULL, NULL, "[fd00::1]", NULL, VERDICT_DENY, "allow box '[fd00::1]:80'"},
        {"public", NULL, NULL, "app.LOCALHOST.", NULL, VERDICT_DENY},
        {"public", NULL, NULL, "notlocalhost", NULL, VERDICT_RESOLVE},
        {"public", NULL, NULL, "DB.example.", NULL, VERDICT_ALLOW, "10.0.0.5"},
        {"public", NULL, NULL, "10.0.0.5", NULL, VERDICT_DENY},
        {"public", "10.0.0.0/8", NULL, "a.example", "10.0.0.1", VERDICT_ALLOW, "10.0.0.1"},
        {"public", "0.0.0.0/0", NULL, "10.0.0.1", NULL, VERDICT_DENY},
        {"public", "**", NULL, "10.0.0.1", NULL, VERDICT_DENY},
        {"public", NULL, "**.example", "a.example", NULL, VERDICT_DENY, ""},
        {"public", NULL, "a.example", "a.example", NULL, VERDICT_DENY, "rm box a.example"},
        {"public", NULL, "**:80", "11.0.0.1", NULL, VERDICT_DENY},
        {"public", NULL, "11.0.0.0/8", "a.example", "11.0.0.1", VERDICT_DENY},
        {"public", NULL, "11.0.0.0/8", "013.1", NULL, VERDICT_DENY},
        {"public", NULL, "11.0.0.0/8", "[::ffff:11.0.0.1]", NULL, VERDICT_DENY},
        {"public", NULL, "11.0.0.0/8", "[64:ff9b::b00:1]", NULL, VERDICT_DENY},
        {"public", NULL, "::/0", "11.0.0.1", NULL, VERDICT_ALLOW, "11.0.0.1"},
        {"public", NULL, "10.0.0.5", "db.example", NULL, VERDICT_DENY},
        {"allowlist", NULL, NULL, "a.example", NULL, VERDICT_DENY, "allow box a.example:80"},
        {"allowlist", NULL, NULL, "db.example", NULL, VERDICT_DENY},
        {"allowlist", "a.example", NULL, "A.example.", NULL, VERDICT_RESOLVE},
        {"allowlist", "a.example", NULL, "xa.example", NULL, VERDICT_DENY},
        {"allowlist", "a.example", NULL, "a.example.org", NULL, VERDICT_DENY},
        {"allowlist", "a.example:443", NULL, "a.example", NULL, VERDICT_DENY},
        {"allowlist", "a.example", "*.example", "a.example", NULL, VERDICT_DENY},
        {"allowlist", "a.example", NULL, "a.example", "10.0.0.1", VERDICT_ALLOW, "10.0.0.1"},
        {"allowlist", "*.example", NULL, "a.example", "10.0.0.1", VERDICT_DENY},
        {"allowlist", "*.example", NULL, "db.example", NULL, VERDICT_ALLOW, "10.0.0.5"},
        {"allowlist", "a.example", NULL, "a.example", "169.254.1.1", VERDICT_DENY,
         "allow box 169.254.1.1:80"},
        {"allowlist", "11.0.0.0/8", NULL, "a.example", NULL, VERDICT_DENY},
        {"allowlist", "11.0.0.0/8", NULL, "a.example", "11.0.0.1", VERDICT_DENY},
        {"allowlist", "11.0.0.0/8", NULL, "11.0.0.1", NULL, VERDICT_ALLOW, "11.0.0.1"},
        {"allowlist", "localhost:80", NULL, "localhost", NULL, VERDICT_ALLOW, "127.0.0.1"},
        {"allowlist", "a.example", "127.0.0.0/8", "a.example", "0.0.0.0", VERDICT_DENY},
        {"allowlist", "a.example", "::1", "a.example", "::", VERDICT_DENY},
        {"none", NULL, NULL, "db.example", NULL, VERDICT_DENY, ""},
        {"none", "11.0.0.1", NULL, "11.0.0.1", NULL, VERDICT_DENY},
        {"none", NULL, NULL, "127.0.0.1", NULL, VERDICT_ALLOW, "127.0.0.1", .is_host_port = true},
        {"public", NULL, "127.0.0.1:80", "127.0.0.1", NULL, VERDICT_DENY, .is_host_port = true},
    };
    FOR_EACH(item, cases) {
        AUTO_JSON json_t *network =
            json_pack("{ss s{ss} s[s*] s[s*]}", "mode", item->mode, "hosts", "db.example", "10.0.0.5",
                      "allow", item->allow, "deny", item->deny);
        RECORD_FROM(network_config, config, network);
        struct policy *policy = policy_create("box", &config, &(struct error){0});
        struct policy_question question = {destination_of(item->authority), item->is_host_port,
                                           .is_own = item->is_own};
        question.is_resolved = item->resolved && address_parse(item->resolved, &question.address);
        struct decision decision;
        if (policy_decide(policy, &question, &decision) != item->verdict)
            fail_msg("case %d, %s: %s", (int)(item - cases), item->authority, decision.rule);
        if (item->verdict == VERDICT_ALLOW)
            assert_string_equal(address_format(&decision.address).text, item->text);
        if (item->verdict == VERDICT_DENY && item->text)
            assert_string_equal(after_prefix(decision.command, "hutch net ") ?: "", item->text);
        if (item->verdict == VERDICT_DENY && item->resolved && !item->deny)
            assert_false(strstr(decision.why.message, item->resolved) ||
                         strstr(decision.why.hint, item->resolved));
        policy_destroy(policy);
    }
}

static void a_damaged_policy_is_an_error(void **state)
{
    static const char *const cases[] = {
        "{\"mode\": \"open\"}",
        "{\"mode\": \"public\", \"hosts\": {\"a\": 1}}",
        "{\"mode\": \"allowlist\", \"allow\": \"a.com\"}",
        "{\"mode\": \"public\", \"deny\": [7]}",
    };
    FOR_EACH(text, cases) {
        AUTO_JSON json_t *network = json_loads(*text, 0, NULL);
        AUTO_RECORD struct network_config config;
        struct error err;
        if (record_read(&network_config_record, network, &config, &err) == 0)
            assert_null(policy_create("box", &config, &err));
    }
}

static void the_hosts_proxy_is_chosen_as_curl_would(void **state)
{
    static const struct {
        const char *authority;
        int chosen;
    } cases[] = {{"a.example", 1},       {"corp.example", 0},    {"x.corp.example", 0},
                 {"notcorp.example", 1}, {"y.dot.example", 0},   {"10.1.2.3", 0},
                 {"11.1.2.3", 1},        {"port.example:81", 0}, {"port.example", 1}};
    clearenv();
    setenv("HTTPS_PROXY", "me:p%40ss@proxy.example:3000/", 1);
    setenv("no_proxy", "corp.example, .dot.example,10.0.0.0/8,port.example:81,,???", 1);
    struct upstream upstream;
    struct error err;
    FOR_EACH(item, cases) {
        struct destination destination = destination_of(item->authority);
        assert_int_equal(upstream_choose(&destination, false, &upstream, &err), item->chosen);
        assert_int_equal(upstream_choose(&destination, true, &upstream, &err), 0);
    }
    assert_string_equal(destination_format(&upstream.proxy, 0).text, "proxy.example:3000");
    assert_string_equal(upstream.authorization, "Basic bWU6cEBzcw==");

    struct destination destination = destination_of("a.example");
    setenv("ALL_PROXY", "socks5://me:hunter2@proxy.example", 1);
    assert_int_equal(upstream_choose(&destination, true, &upstream, &err), -1);
    assert_true(strstr(err.message, "ALL_PROXY") && !strstr(err.message, "hunter2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_have_one_spelling),
        cmocka_unit_test(rules_that_cannot_match_are_refused),
        cmocka_unit_test(wildcards_match_as_their_definition_does),
        cmocka_unit_test(the_policy_decides),
        cmocka_unit_test(a_damaged_policy_is_an_error),
        cmocka_unit_test(the_hosts_proxy_is_chosen_as_curl_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
