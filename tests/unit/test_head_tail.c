/* Keeping the two ends of a command's output. */
#include "seeded.h"

#include "confined/keeper/commands/head_tail.h"
#include "lib/base/text.h"

#include <sys/param.h>

enum {
    END_SIZE = 16
};

static void check_cut(const char *shown, const struct buf *whole)
{
    const char *gap = strstr(shown, "\n[... "), *tail = strrchr(shown, '\n') + 1;
    size_t head_length = (size_t)(gap - shown), tail_length = strlen(tail);
    assert_in_range(head_length, END_SIZE - 3, END_SIZE);
    assert_in_range(tail_length, END_SIZE - 3, END_SIZE);
    AUTO_FREE char *expected = xasprintf("%.*s\n[... %zu of %zu bytes left out ...]\n%s", (int)head_length,
                                         whole->data, whole->length - head_length - tail_length,
                                         whole->length, whole->data + whole->length - tail_length);
    assert_string_equal(shown, expected);
}

static void any_text_in_any_pieces_keeps_whole_characters(void **state)
{
    static const uint32_t characters[] = {'a', 0xe9, 0x65e5, 0x1f600};
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF struct buf whole = {0};
        for (long count = random_below(40); count > 0; count--)
            utf8_append(&whole, characters[random_below(COUNT(characters))]);
        struct head_tail ends = {END_SIZE, END_SIZE};
        for (size_t at = 0, piece; at < whole.length; at += piece) {
            piece = random_below(40);
            piece = MIN(piece, whole.length - at);
            head_tail_add(&ends, whole.data + at, piece);
        }
        AUTO_JSON json_t *shown = head_tail_text(&ends);
        assert_int_equal(head_tail_have_gap(&ends), whole.length > END_SIZE + END_SIZE);
        if (head_tail_have_gap(&ends))
            check_cut(json_string_value(shown), &whole);
        else
            assert_string_equal(json_string_value(shown), buf_text(&whole));
        head_tail_clear(&ends);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_text_in_any_pieces_keeps_whole_characters)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
