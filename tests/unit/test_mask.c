/* Finding secrets in bytes, however they are spelled and cut. */
#include "seeded.h"

#include "confined/secrets/fingerprint.h"
#include "confined/secrets/masker.h"
#include "confined/secrets/range_margin.h"
#include "confined/secrets/websocket_filter.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"

#include <sys/param.h>

#define VALUE "s3cret/4f1c+9a7e=0b"
#define PLACEHOLDER "hutch-api-0123456789abcdef0123456789abcdef"

static struct mask_set *set;
static bool is_unverified;

static int set_up(void **state)
{
    set = mask_set_create();
    mask_set_add(set, VALUE, PLACEHOLDER);
    return 0;
}

static int tear_down(void **state)
{
    mask_set_destroy(set);
    return 0;
}

static char *masked_in_pieces(const char *text, bool keeps_length, uint32_t bits)
{
    struct masker masker = {set, is_unverified, keeps_length};
    struct buf out = {0};
    for (size_t left = strlen(text), size; left > 0; text += size, left -= size) {
        size = random_size(bits);
        size = MIN(size, left);
        masker_feed(&masker, text, size, false, &out);
    }
    masker_feed(&masker, "", 0, true, &out);
    return buf_take(&out);
}

static void expect(const char *text, const char *wanted)
{
    AUTO_FREE char *whole = mask_text(set, false, text);
    AUTO_FREE char *unverified = mask_text(set, true, text);
    AUTO_FREE char *bytewise = masked_in_pieces(text, false, 0);
    assert_string_equal(whole, wanted);
    assert_string_equal(unverified, wanted);
    assert_string_equal(bytewise, wanted);
}

static struct buf widen(const char *text, size_t width, size_t place)
{
    struct buf out = {0};
    for (; *text; text++)
        for (size_t i = 0; i < width; i++)
            buf_append(&out, i == place ? text : "", 1);
    return out;
}

static void wide_text_is_masked_in_both_byte_orders(void **state)
{
    static const size_t shapes[][2] = {{2, 0}, {2, 1}, {4, 0}, {4, 3}};
    FOR_EACH(shape, shapes) {
        AUTO_BUF struct buf text = widen("s3 [" VALUE "]", (*shape)[0], (*shape)[1]);
        AUTO_BUF struct buf wanted = widen("s3 [" PLACEHOLDER "]", (*shape)[0], (*shape)[1]);
        for (size_t cut = 0; cut <= text.length; cut++) {
            struct masker masker = {set, is_unverified};
            AUTO_BUF struct buf out = {0};
            masker_feed(&masker, text.data, cut, false, &out);
            masker_feed(&masker, text.data + cut, text.length - cut, true, &out);
            masker_finish(&masker);
            assert_int_equal(out.length, wanted.length);
            assert_memory_equal(out.data, wanted.data, wanted.length);
        }
    }
}

static void every_spelling_becomes_the_placeholder(void **state)
{
    static const char *const spellings[][2] = {
        {VALUE, VALUE},
        {VALUE, "S3CRET/4F1C+9A7E=0B"},
        {VALUE, "s3cret\\/4f1c\\u002B9a7e\\u003d0b"},
        {VALUE, "s3cret\\\\\\/4f1c\\\\u002b9a7e\\x3d0b"},
        {VALUE, "%733cret%2F4f1c%2b9a7e%253D0b"},
        {VALUE, "&#115;3cret&#x2F;4f1c&plus;9a7e&amp;#61;0b"},
        {"a\"b\\c&d<e fgh", "a\\\"b\\\\c\\u0026d\\u003ce fgh"},
        {"a\"b\\c&d<e fgh", "a&quot;b\\c&amp;d&lt;e fgh"},
        {"a\"b\\c&d<e fgh", "a%22b%5Cc%26d%3Ce+fgh"},
        {"50%25/off", "50%25\\/off"},
        {"50%25/off", "50%2525%2Foff"},
        {"é😀-key", "\\u00e9\\ud83d\\ude00-key"},
        {"é😀-key", "%C3%A9%F0%9F%98%80-key"},
        {"clé-key", "cl\\u00c3\\u00a9-key"},
        {"clé-key", "clÃ©-key"},
        {"-_-key-_-", "%2d_-key-\\u005f-"},
        {"!?!?", "!%3F!?"},
        {"Q", "Q"},
    };
    FOR_EACH(spelling, spellings) {
        mask_set_add(set, (*spelling)[0], PLACEHOLDER);
        AUTO_FREE char *text = xasprintf("s3 [%s] s3", (*spelling)[1]);
        expect(text, "s3 [" PLACEHOLDER "] s3");
    }
}

static void a_value_with_spaces_is_found_among_short_words(void **state)
{
    expect("a b " VALUE " c", "a b " PLACEHOLDER " c");
    mask_set_add(set, "to be or not to be, that is it", "other");
    expect("so to be or not to be, that is it then", "so other then");
}

static void the_longest_of_two_values_wins(void **state)
{
    mask_set_add(set, VALUE "-more", "longer");
    expect(VALUE "-more " VALUE "-mor " VALUE, "longer " PLACEHOLDER "-mor " PLACEHOLDER);
}

static void values_that_overlap_are_both_masked(void **state)
{
    mask_set_add(set, "known-s3", "other");
    expect("known-" VALUE " known-s3cr", "other" PLACEHOLDER " othercr");
    AUTO_FREE char *fitted = masked_in_pieces("known-" VALUE ".", true, 0);
    assert_string_equal(fitted, "otherxxxhutch-api-0123456.");
}

static void basic_credentials_confirm_no_guess(void **state)
{
    mask_set_add_basic(set, VALUE " s3", PLACEHOLDER " s3");
    mask_set_add_basic(set, "=0b " VALUE, "=0b " PLACEHOLDER);
    expect(VALUE " " VALUE, PLACEHOLDER " " PLACEHOLDER);
}

static char *base64_in_lines(const char *text, size_t width, const char *line_break)
{
    AUTO_BUF struct buf encoded = {0};
    struct buf lines = {0};
    base64_append_encoded(&encoded, text, strlen(text));
    for (size_t at = 0; at < encoded.length; at += width)
        buf_printf(&lines, "%.*s%s", (int)width, encoded.data + at, line_break);
    return buf_take(&lines);
}

static void base64_hides_it_at_no_offset_and_no_line_break(void **state)
{
    for (int offset = 0; offset < 60; offset++) {
        AUTO_FREE char *text = xasprintf("%*s" VALUE " and the rest", offset, "");
        AUTO_FREE char *encoded = base64_in_lines(text, 60, offset % 2 ? "\r\n" : "\n");
        AUTO_FREE char *masked = masked_in_pieces(encoded, false, 3);
        AUTO_BUF struct buf decoded = {0};
        assert_true(base64_append_decoded(&decoded, masked, strlen(masked)));
        assert_null(memmem(decoded.data, decoded.length, "4f1c", 4));
        assert_non_null(memmem(decoded.data, decoded.length, "-api-0123456789abcdef", 21));
        assert_string_equal(decoded.data + decoded.length - 13, " and the rest");
    }
}

static void only_what_could_begin_a_match_is_held(void **state)
{
    static const struct {
        const char *text;
        size_t held;
    } cases[] = {{"data: s3cret\n\n", 0}, {"abc\n", 0}, {"data: s3cret", 6}, {"a " VALUE, 0}, {"s%3", 3}};
    FOR_EACH(item, cases) {
        struct masker masker = {set};
        masker_feed(&masker, item->text, strlen(item->text), false, NULL);
        assert_int_equal(masker.held.length, item->held);
        masker_finish(&masker);
    }
}

static void append_spelled(struct buf *text, const char *value, size_t length)
{
    static const char *const formats[] = {"%%%02X", "\\u%04x", "&#%d;", "&#x%x;"};
    for (size_t i = 0; i < length; i++)
        buf_printf(text, random_below(4) ? "%c" : formats[random_below(COUNT(formats))], value[i]);
}

static void no_cut_changes_the_result(void **state)
{
    static const char *const noise[] = {" ", "\n", "% ", "\\ ", "&", "&#1 ", "%2 ", "s", "s3", "czN.", "é"};
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF struct buf text = {0};
        AUTO_BUF struct buf wanted = {0};
        for (int part = 0; part < 12; part++) {
            size_t start = text.length;
            unsigned kind = random_below(4);
            if (kind == 0) {
                append_spelled(&text, VALUE, strlen(VALUE));
                buf_append_text(&wanted, PLACEHOLDER);
                continue;
            }
            if (kind == 1)
                append_spelled(&text, VALUE, random_below(strlen(VALUE)));
            buf_append_text(&text, noise[random_below(COUNT(noise))]);
            buf_append_text(&wanted, text.data + start);
        }
        AUTO_FREE char *masked = masked_in_pieces(text.data, false, 6);
        AUTO_FREE char *fitted = masked_in_pieces(text.data, true, 6);
        assert_string_equal(masked, wanted.data);
        assert_int_equal(strlen(fitted), text.length);
        assert_null(strstr(fitted, VALUE));
    }
}

static void unverified_bytes_are_masked_however_they_are_cut(void **state)
{
    is_unverified = true;
    wide_text_is_masked_in_both_byte_orders(state);
    base64_hides_it_at_no_offset_and_no_line_break(state);
    no_cut_changes_the_result(state);
    is_unverified = false;
    mask_set_add(set, "41st-value", "other");
    expect("a\1" VALUE "\1b\1c" VALUE, "a\1" PLACEHOLDER "\1b\1c" PLACEHOLDER);
    expect("100%41st-value", "100%other");
}

static void never_found(void *context, size_t at)
{
    fail_msg("a comparison would begin at %zu", at);
}

/* Which bytes come out, and when; and whether the slow comparison runs at all. */
static void a_part_of_a_value_is_treated_as_any_other_text(void **state)
{
    struct fingerprint print = fingerprint_make(VALUE, READING_LITERAL);
    for (size_t known = 1; known < strlen(VALUE); known++) {
        AUTO_FREE char *right = xasprintf("data: %.*s", (int)known, VALUE);
        AUTO_FREE char *wrong = xasprintf("data: %.*s~", (int)known - 1, VALUE);
        struct buf out[2] = {0};
        for (int i = 0; i < 2; i++) {
            const char *text = i ? wrong : right;
            struct raw_filter filter = {{set}};
            assert_true(raw_filter_feed(&filter, text, strlen(text), false, &out[i]));
            masker_finish(&filter.masker);
            struct letters letters = letters_read(text, strlen(text), READING_LITERAL, 0, true);
            fingerprint_find(&print, &letters, never_found, NULL);
            letters_clear(&letters);
        }
        assert_int_equal(out[0].length, out[1].length);
        FOR_EACH(buf, out)
            buf_clear(buf);
    }
}

static void an_unknown_protocol_is_not_kept_waiting(void **state)
{
    struct raw_filter filter = {{set}};
    AUTO_BUF struct buf out = {0};
    assert_true(raw_filter_feed(&filter, "ok s3", 5, false, &out));
    assert_string_equal(out.data, "ok s3");
    assert_true(raw_filter_feed(&filter, &VALUE[2], 10, false, &out));
    assert_string_equal(out.data, "ok s3");
    const char *rest = &VALUE " Password:"[12];
    assert_true(raw_filter_feed(&filter, rest, strlen(rest), false, &out));
    assert_string_equal(out.data, "ok s3hutch-api-0123456 ");
    assert_true(raw_filter_feed(&filter, NULL, 0, false, &out));
    assert_string_equal(out.data, "ok s3hutch-api-0123456 Password:");
    masker_finish(&filter.masker);
}

static bool filter_frames(const struct buf *frames, struct buf *out)
{
    struct websocket_filter filter = {{set}};
    bool is_sound = true;
    for (size_t at = 0, size; is_sound && at < frames->length; at += size) {
        size = 1 + random_size(14);
        size = MIN(size, frames->length - at);
        is_sound = websocket_filter_feed(&filter, frames->data + at, size, false, out);
    }
    websocket_filter_finish(&filter);
    return is_sound;
}

static void add_frame(struct buf *frames, enum websocket_kind kind, const char *text, bool is_unfinished)
{
    websocket_encode(frames, WEBSOCKET_SERVER,
                     &(struct websocket_message){kind, text, strlen(text), is_unfinished});
}

static void websocket_frames_are_split_only_past_64_kib(void **state)
{
    AUTO_FREE char *full = xasprintf("%65536s", "");
    AUTO_FREE char *over = xasprintf("%65533s%s", "", VALUE);
    AUTO_BUF struct buf frames = {0};
    AUTO_BUF struct buf wanted = {0};
    add_frame(&frames, WEBSOCKET_TEXT, "", false);
    add_frame(&frames, WEBSOCKET_BINARY, full, false);
    buf_append(&wanted, frames.data, frames.length);
    add_frame(&frames, WEBSOCKET_TEXT, over, false);
    add_frame(&wanted, WEBSOCKET_TEXT, full + 3, true);
    add_frame(&wanted, WEBSOCKET_NONE, PLACEHOLDER, false);
    for (int round = 0; round < 10; round++) {
        AUTO_BUF struct buf out = {0};
        assert_true(filter_frames(&frames, &out));
        assert_int_equal(out.length, wanted.length);
        assert_memory_equal(out.data, wanted.data, wanted.length);
    }

    AUTO_BUF struct buf out = {0};
    add_frame(&frames, WEBSOCKET_NONE, "it continues nothing", false);
    assert_false(filter_frames(&frames, &out));
    assert_int_equal(out.length, wanted.length);
}

static void ranges_get_margins_and_lose_them_again(void **state)
{
    static const struct {
        const char *asked, *widened, *got, *given; /* NULL if it is refused */
        uint64_t skip, keep;
    } cases[] = {
        {"bytes=50-59", "bytes=40-69", "bytes 40-69/100", "bytes 50-59/100", 10, 10},
        {"bytes=5-", "bytes=0-", "bytes 0-99/100", "bytes 5-99/100", 5, 95},
        {"bytes=-5", "bytes=-15", "bytes 85-99/100", "bytes 95-99/100", 10, 5},
        {"bytes=-500", "bytes=-510", "bytes 0-99/100", "bytes 0-99/100", 0, 100},
        {"bytes=100-", "bytes=90-", "bytes 90-99/100", "bytes */100", 10, 0},
        {"bytes=20-", "bytes=10-", "bytes 10-49/100", "bytes 20-39/100", 10, 20},
        {"bytes=50-59", "bytes=40-69", "bytes 40-69/*", "bytes 50-59/*", 10, 10},
        {"bytes=50-59", "bytes=40-69", "bytes 50-69/100"},
        {"bytes=50-59", "bytes=40-69", "bytes 40-55/100"},
        {"bytes=0-1,5-6", "", "bytes 0-1/100"},
        {"bytes =5-9", "bytes =5-9", "bytes 5-9/100"},
    };
    FOR_EACH(item, cases) {
        AUTO_HEAD struct http_head request = {.method = xstrdup("GET")};
        AUTO_HEAD struct http_head response = {.status = 206};
        struct range_margin range = {0};
        struct error err;
        http_add(&request, "Range", item->asked);
        http_add(&response, "Content-Range", item->got);
        range_widen(&range, &request, 10);
        assert_string_equal(http_get(&request, "Range") ?: "", item->widened);
        assert_true(range_is_answered(&range, &response));
        assert_int_equal(range_narrow(&range, &response, &err), item->given ? 0 : -1);
        if (!item->given)
            continue;
        assert_string_equal(http_get(&response, "Content-Range"), item->given);
        assert_int_equal(range.skip, item->skip);
        assert_int_equal(range.keep, item->keep);
        assert_int_equal(response.status, item->keep ? 206 : 416);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(every_spelling_becomes_the_placeholder),
        TEST(wide_text_is_masked_in_both_byte_orders),
        TEST(a_value_with_spaces_is_found_among_short_words),
        TEST(the_longest_of_two_values_wins),
        TEST(values_that_overlap_are_both_masked),
        TEST(basic_credentials_confirm_no_guess),
        TEST(base64_hides_it_at_no_offset_and_no_line_break),
        TEST(only_what_could_begin_a_match_is_held),
        TEST(no_cut_changes_the_result),
        TEST(an_unknown_protocol_is_not_kept_waiting),
        TEST(websocket_frames_are_split_only_past_64_kib),
        TEST(ranges_get_margins_and_lose_them_again),
        TEST(unverified_bytes_are_masked_however_they_are_cut),
        TEST(a_part_of_a_value_is_treated_as_any_other_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
