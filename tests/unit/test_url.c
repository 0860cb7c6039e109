/* Paths and queries of request targets. */
#include "seeded.h"

#include "lib/base/text.h"
#include "lib/http/url.h"

#include <ctype.h>

static void append_escaped(struct buf *out, const char *text)
{
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        buf_printf(out,
                   isalnum(*byte) && random_below(4) ? "%c"
                   : random_below(2)                 ? "%%%02x"
                                                     : "%%%02X",
                   *byte);
}

static void any_bytes_come_back_from_a_path_and_a_query(void **state)
{
    for (int round = 0; round < 2000; round++) {
        char text[17] = "";
        for (size_t i = random_size(4); i-- > 0;)
            text[i] = (char)(1 + random_below(255));
        AUTO_BUF struct buf target = {0};
        buf_append_text(&target, "/a/");
        append_escaped(&target, text);
        buf_append_text(&target, "/b?first=1&&x=");
        append_escaped(&target, text);
        buf_append_text(&target, "&x=second");
        AUTO_JSON json_t *matched = url_match("/a/{name}/b", target.data);
        AUTO_FREE char *segment = json_to_bytes(json_object_get(matched, "name"));
        AUTO_FREE char *value = url_query(target.data, "x");
        assert_true(segment && value);
        assert_string_equal(segment, text);
        assert_string_equal(value, text);
    }
}

static void patterns_match_whole_paths(void **state)
{
    static const struct {
        const char *pattern, *target, *value; /* NULL: no match */
    } cases[] = {
        {"/a/{v}", "/a/x+y?z=/", "x+y"},
        {"/a/{v+}", "/a/x/y?z", "x/y"},
        {"/a/{v}", "/a/x/y"},
        {"/a/{v}", "/a/"},
        {"/a/{v}", "/a"},
        {"/a/{v}/b", "/a/x?/b"},
        {"/a", "/ab"},
        {"/a", "/%61"},
        {"/a/{v}", "/a/x%00"},
        {"/a/{v}", "/a/x%"},
        {"/a/{v}", "/a/x%4"},
        {"/a/{v}", "/a/%+1"},
    };
    FOR_EACH(each, cases) {
        AUTO_JSON json_t *matched = url_match(each->pattern, each->target);
        assert_int_equal(matched != NULL, each->value != NULL);
        if (matched)
            assert_string_equal(json_get_string(matched, "v", ""), each->value);
    }
}

static void queries_keep_their_order_or_are_refused_whole(void **state)
{
    AUTO_JSON json_t *pairs = url_query_pairs("/p=q?a=1+2&b&c=x=y&a=");
    AUTO_FREE char *text = json_dumps(pairs, JSON_COMPACT);
    assert_string_equal(text, "[[\"a\",\"1 2\"],[\"b\",\"\"],[\"c\",\"x=y\"],[\"a\",\"\"]]");
    assert_null(url_query_pairs("/?a=1&b=%4&1"));
    assert_null(url_query_pairs("/?a%00=1"));
    assert_null(url_query("/?ab=1", "a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_come_back_from_a_path_and_a_query),
        cmocka_unit_test(patterns_match_whole_paths),
        cmocka_unit_test(queries_keep_their_order_or_are_refused_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
