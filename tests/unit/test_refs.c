/* Refs, and the cutting of browser_read's text. */
#include "confined/tools/browser/refs.h"
#include "confined/tools/core/excerpt.h"
#include "lib/base/text.h"
#include "seeded.h"

static void refs_are_parsed(void **state)
{
    static const char *const good[] = {"kqdx12", "[ref=kqdx12]", " ref=kqdx12 "};
    static const char *const bad[] = {
        "", "12", "kqdx", "kqdx1x", "kqdx-1", "kqdx12345678901", "abcdefghijklmnop1"};
    char tag[TAG_SIZE];
    int64_t number;
    FOR_EACH(ref, good) {
        assert_true(ref_parse(*ref, tag, &number));
        assert_string_equal(tag, "kqdx");
        assert_int_equal(number, 12);
    }
    FOR_EACH(ref, bad)
        assert_false(ref_parse(*ref, tag, &number));
}

static void tags_are_short_and_never_repeat(void **state)
{
    for (int round = 0; round < 20; round++) {
        struct refs *refs = refs_create(random_below(UINT32_MAX));
        AUTO_JSON json_t *seen = json_object();
        for (size_t count = 1; count <= 5000; count++) {
            AUTO_JSON json_t *tag = refs_new_tag(refs);
            assert_in_range(json_string_length(tag), 4, 5);
            json_object_set(seen, json_string_value(tag), tag);
            assert_int_equal(json_object_size(seen), count);
        }
        refs_destroy(refs);
    }
}

static void the_document_read_longest_ago_is_forgotten(void **state)
{
    struct refs *refs = refs_create(0);
    refs_remember(refs, &(struct document){.tag = "a", .owner = 1});
    refs_remember(refs, &(struct document){.tag = "b", .owner = 2});
    refs_remember(refs, &(struct document){.tag = "a", .owner = 3});
    for (int count = 2; count <= REFS_DOCUMENTS_MAX; count++) {
        assert_int_equal(refs_document(refs, "b")->owner, 2);
        AUTO_JSON json_t *tag = refs_new_tag(refs);
        struct document document = {0};
        memcpy(document.tag, json_string_value(tag), json_string_length(tag));
        refs_remember(refs, &document);
    }
    assert_null(refs_document(refs, "b"));
    assert_int_equal(refs_document(refs, "a")->owner, 3);
    refs_destroy(refs);
}

static void excerpts_add_up_to_the_text(void **state)
{
    static const char *const pieces[] = {"a", "word ", "\n", "é", "名", "😀"};
    for (int round = 0; round < 500; round++) {
        AUTO_BUF struct buf text = {0};
        for (size_t count = random_size(9); count > 0; count--)
            buf_append_text(&text, pieces[random_below(COUNT(pieces))]);
        size_t limit = 4 + random_size(7);
        for (size_t offset = 0; offset < text.length;) {
            AUTO_JSON json_t *part = excerpt(text.data, text.length, offset, limit);
            const char *shown = json_get_string(part, "text", "");
            size_t end = (size_t)json_get_integer(part, "next_offset", (int64_t)text.length);
            assert_in_range(end, offset + 1, offset + limit);
            assert_memory_equal(shown, text.data + offset, end - offset);
            assert_int_equal(json_get_bool(part, "truncated"), end < text.length);
            assert_int_equal(strstr(shown, "[cut at") != NULL, end < text.length);
            offset = end;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refs_are_parsed),
        cmocka_unit_test(tags_are_short_and_never_repeat),
        cmocka_unit_test(the_document_read_longest_ago_is_forgotten),
        cmocka_unit_test(excerpts_add_up_to_the_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
