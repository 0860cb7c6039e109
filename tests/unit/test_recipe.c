/* The YAML reader, the patterns of kits' arguments, and how a kit's folder is opened. */
#include "seeded.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "model/kit/kit.h"
#include "model/kit/kit_internal.h"
#include "model/kit/yaml.h"

#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <unistd.h>

static const char sample[] = "a: &x [1, '', ~]\r\nB:\r\n  c: *x\r\n  d: |\r\n    two\r\n    lines\r\n---\r\n";

static void test_tree(void **state)
{
    struct error err;
    struct node *root = yaml_parse("f", sample, strlen(sample), &err);
    assert_non_null(root);
    const struct node *copy = node_get(node_get(root, "b"), "c");
    assert_int_equal(copy->line, 3);
    assert_int_equal(copy->count, 3);
    assert_string_equal(copy->children[1].text, "");
    assert_int_equal(copy->children[2].kind, NODE_NULL);
    assert_string_equal(node_get(node_get(root, "b"), "d")->text, "two\nlines\n");
    node_free(root);
}

static void assert_refused(const char *text, const char *message)
{
    struct error err;
    assert_null(yaml_parse("f", text, strlen(text), &err));
    if (!strstr(err.message, message))
        fail_msg("%s", err.message);
}

static void test_refusals(void **state)
{
    assert_refused("a: 1\na: 2", "f:2: \"a\" is already given on line 1");
    assert_refused("a: 1\n---\nb: 2", "f:3: a second document");
    assert_refused("a: &x [*x]", "no anchor");
    assert_refused("a: \"\\0\"", "NUL");
    assert_refused("a: 1\nb: \xff", "f:2: not valid YAML");
    struct error err;
    assert_null(yaml_parse("f", "a:\n\tb: 1", 8, &err));
    assert_non_null(strstr(err.hint, "not tabs"));
    AUTO_BUF struct buf deep = {0};
    AUTO_BUF struct buf doubling = {0};
    buf_append_text(&doubling, "- &a0 x\n");
    for (int i = 0; i < 40; i++) {
        buf_append_text(&deep, "[");
        buf_printf(&doubling, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
    }
    assert_refused(deep.data, "too deeply");
    assert_refused(doubling.data, "too large");
}

static void test_damage_gives_a_tree_or_a_line(void **state)
{
    static const char marks[] = "[]{}&*:-'\"|!\n x";
    for (int round = 0; round < 2000; round++) {
        AUTO_FREE char *text = xstrdup(sample);
        for (int i = 0; i < 3; i++)
            text[random_below(sizeof(sample) - 1)] = marks[random_below(sizeof(marks) - 1)];
        struct error err;
        struct node *root = yaml_parse("f", text, strlen(text), &err);
        assert_true(root || after_prefix(err.message, "f:"));
        node_free(root);
    }
}

static void test_patterns(void **state)
{
    static const struct {
        const char *pattern, *good, *bad;
    } cases[] = {
        {"^(latest|[0-9]+\\.[0-9]+)$", "1.20", "1x20"},
        {"a|b", "b", "ab"},
        {"v\\d+(?:-rc\\d)?", "v1-rc2", "vd"},
        {"[\\w\\-\\]]{1,3}", "a-]", "\\"},
        {"[[:upper:]]\\S*?", "A.b", "A b"},
        {"[^/]+", "a", "a/b"},
        {"[]a-]\\.{2,}", "-..", "b.."},
        {"(()*){100}", "", "a"},
        {"((a*)*|b*){200}c", "aabbac", "aabba"},
    };
    struct error err;
    bool matches;
    FOR_EACH(one, cases) {
        assert_int_equal(pattern_match(one->pattern, one->good, &matches, &err), 0);
        assert_true(matches);
        assert_int_equal(pattern_match(one->pattern, one->bad, &matches, &err), 0);
        assert_false(matches);
    }
    static const char *const refused[] = {"(a{900}){900}", "(a)\\1", "a)|(b",  "a**",   "(?i)a",       "[a",
                                          "a\\",           "a{",     "a{2,1}", "[b-a]", "[[:other:]]", "^*"};
    FOR_EACH(pattern, refused)
        assert_int_equal(pattern_match(*pattern, "a", &matches, &err), -1);
}

static void append_random_pattern(struct buf *out, int depth)
{
    static const char *const atoms[] = {"a", "b", ".", "[^a]", "[a-b]"};
    static const char *const repetitions[] = {"", "", "", "*", "+", "?", "{2}", "{0,2}", "{1,}", "|"};
    for (uint32_t left = 1 + random_below(3); left > 0; left--) {
        bool is_group = depth < 2 && random_below(4) == 0;
        buf_append_text(out, is_group ? "(" : atoms[random_below(COUNT(atoms))]);
        if (is_group)
            append_random_pattern(out, depth + 1);
        buf_printf(out, "%s%s", is_group ? ")" : "", repetitions[random_below(COUNT(repetitions))]);
    }
}

static void test_patterns_match_as_in_the_c_library(void **state)
{
    for (int round = 0; round < 300; round++) {
        AUTO_BUF struct buf pattern = {0};
        append_random_pattern(&pattern, 0);
        AUTO_FREE char *whole = xasprintf("^(%s)$", pattern.data);
        regex_t theirs;
        assert_int_equal(regcomp(&theirs, whole, REG_EXTENDED | REG_NOSUB), 0);
        for (int tries = 0; tries < 8; tries++) {
            char text[8] = "";
            for (uint32_t i = random_below(sizeof(text)); i-- > 0;)
                text[i] = "abc"[random_below(3)];
            struct error err;
            bool matches;
            assert_int_equal(pattern_match(pattern.data, text, &matches, &err), 0);
            if (matches != (regexec(&theirs, text, 0, NULL, 0) == 0))
                fail_msg("%s on \"%s\"", pattern.data, text);
        }
        regfree(&theirs);
    }
}

static void test_a_judged_path_may_not_become_a_link(void **state)
{
    char folder[] = "/tmp/hutch-kit-XXXXXX";
    assert_non_null(mkdtemp(folder));
    AUTO_FREE char *link = xasprintf("%s/kit", folder);
    assert_int_equal(symlink(".", link), 0);
    const char *paths[] = {link, NULL};
    AUTO_KIT_PLAN struct kit_plan plan = {0};
    struct error err, ignored;
    int result = kit_plan_build(&plan, &(struct kit_request){.paths = paths, .paths_are_real = true}, &err);
    remove_tree(AT_FDCWD, folder, &ignored);
    assert_int_equal(result, -1);
    assert_int_equal(err.errnum, ELOOP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tree),
        cmocka_unit_test(test_refusals),
        cmocka_unit_test(test_damage_gives_a_tree_or_a_line),
        cmocka_unit_test(test_patterns),
        cmocka_unit_test(test_patterns_match_as_in_the_c_library),
        cmocka_unit_test(test_a_judged_path_may_not_become_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
