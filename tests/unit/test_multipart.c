/* Reading multipart forms. */
#include "seeded.h"

#include "lib/base/text.h"
#include "lib/http/multipart.h"

#include <sys/param.h>

#define TYPE "Multipart/Form-Data; charset=\"a;boundary=c\"; BOUNDARY=\"ab\""

/* Feeds the body in random pieces, and writes down what it held. Returns the last event. */
static enum multipart_event transcribe(const struct buf *body, struct buf *out)
{
    struct multipart parser;
    struct error err;
    assert_int_equal(multipart_init(&parser, TYPE, &err), 0);
    enum multipart_event event;
    for (size_t at = 0;
         (event = multipart_next(&parser, &err)) != MULTIPART_ERROR && event != MULTIPART_END;) {
        if (event == MULTIPART_PART) {
            buf_printf(out, "<%s|%s>", parser.name ?: "-", parser.filename ?: "-");
        } else if (event == MULTIPART_DATA) {
            buf_append(out, parser.data, parser.length);
        } else if (event == MULTIPART_PART_END) {
            buf_append_text(out, "</>");
        } else if (at == body->length) {
            break;
        } else {
            size_t wanted = random_size(7), length = MIN(wanted, body->length - at);
            assert_true(parser.input.length <= MULTIPART_HEAD_MAX);
            multipart_feed(&parser, body->data + at, length);
            at += length;
        }
    }
    multipart_finish(&parser);
    return event;
}

/* Its content is full of near misses of the delimiter. */
static void make_form(struct buf *body, struct buf *expected)
{
    static const char *const pieces[] = {"\r", "\n", "\r\n", "-", "\r\n--", "\r\n--a", "x--ab", "\r\n\r\n"};
    buf_append_text(body, random_below(2) ? "a preamble\r\n" : "");
    for (uint32_t parts = random_below(4); parts > 0; parts--) {
        buf_printf(body,
                   "--ab%s\r\nA: b\r\ncontent-DISPOSITION: form-data; filename=\"a; name=%%22\\\"%u\"; "
                   "name=file\r\n\r\n",
                   random_below(2) ? " \t" : "", parts);
        buf_printf(expected, "<file|a; name=\"\"%u>", parts);
        for (uint32_t count = random_below(30); count > 0; count--) {
            const char *piece = pieces[random_below(COUNT(pieces))];
            size_t length = strlen(piece) + random_below(2); /* at times with its NUL */
            buf_append(body, piece, length);
            buf_append(expected, piece, length);
        }
        buf_append_text(body, "\r\n");
        buf_append_text(expected, "</>");
    }
    buf_append_text(body, "--ab--");
}

static void any_form_in_any_pieces_gives_its_parts(void **state)
{
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF struct buf body = {0}, expected = {0}, found = {0};
        make_form(&body, &expected);
        assert_int_equal(transcribe(&body, &found), MULTIPART_END);
        assert_int_equal(found.length, expected.length);
        assert_memory_equal(buf_text(&found), buf_text(&expected), expected.length);

        buf_clear(&found);
        buf_truncate(&body, random_below((uint32_t)body.length));
        assert_int_equal(transcribe(&body, &found), MULTIPART_MORE);
        assert_in_range(found.length, 0, expected.length);
        assert_memory_equal(buf_text(&found), buf_text(&expected), found.length);
    }
}

static void malformed_heads_and_boundaries_are_refused(void **state)
{
    AUTO_BUF struct buf endless = {0}, joined = {0}, found = {0};
    buf_printf(&endless, "--ab\r\nA: %*s", MULTIPART_HEAD_MAX, "");
    assert_int_equal(transcribe(&endless, &found), MULTIPART_ERROR);
    buf_append_text(&joined, "--abc\r\n\r\n\r\n--ab--");
    assert_int_equal(transcribe(&joined, &found), MULTIPART_ERROR);

    static const char *const types[] = {"multipart/form-data", "a; boundary",
                                        "a; boundary=", "a; boundary=\""};
    FOR_EACH(type, types) {
        struct multipart parser;
        assert_int_equal(multipart_init(&parser, *type, &(struct error){0}), -1);
        multipart_finish(&parser);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_form_in_any_pieces_gives_its_parts),
                                       cmocka_unit_test(malformed_heads_and_boundaries_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
