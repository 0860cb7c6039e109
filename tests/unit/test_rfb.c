/* The RFB filter and handshake. */
#include "confined/gateway/vnc/rfb_filter.h"
#include "confined/gateway/vnc/rfb_handshake.h"

#include "seeded.h"

#include <string.h>
#include <sys/param.h>

struct bytes {
    const char *data;
    size_t length;
};
#define BYTES(text) ((struct bytes){text, sizeof(text) - 1})
#define NOTHING BYTES("")

#define PRESS_A "\4\1\0\0\0\0\0a"
#define RELEASE_A "\4\0\0\0\0\0\0a"
#define REQUEST "\3\1\0\0\0\0\1\0\1\0"
#define CAPABILITIES "\6\0\0\0\xff\xff\xff\xf8\x1f\0\0\1\0\1\0\0"
#define OFFER "\6\0\0\0\xff\xff\xff\xfc\x08\0\0\1"

enum fate {
    ALWAYS,
    WITH_CONTROL,
    NEVER
};

#define SAMPLE(text, fate)             \
    {                                  \
        {text, sizeof(text) - 1}, fate \
    }
static const struct sample {
    struct bytes bytes;
    enum fate fate;
} samples[] = {
    SAMPLE("\0\0\0\0\x20\x18\0\1\0\xff\0\xff\0\xff\x10\x08\0\0\0\0", ALWAYS),
    SAMPLE("\2\0\0\2\0\0\0\7\0\0\0\0", ALWAYS),
    SAMPLE("\2\0\0\0", ALWAYS),
    SAMPLE(REQUEST, ALWAYS),
    SAMPLE("\x96\1\0\0\0\0\1\0\1\0", ALWAYS),
    SAMPLE("\xf8\0\0\0\0\0\0\0\2\4\1", ALWAYS),
    SAMPLE(CAPABILITIES, ALWAYS),
    SAMPLE(PRESS_A, WITH_CONTROL),
    SAMPLE(RELEASE_A, WITH_CONTROL),
    SAMPLE("\xff\0\0\1\0\0\0b\0\0\0\x30", WITH_CONTROL),
    SAMPLE("\5\x81\0\1\0\2", WITH_CONTROL),
    SAMPLE("\6\0\0\0\0\0\0\0", WITH_CONTROL),
    SAMPLE("\6\0\0\0\0\0\0\x08" PRESS_A, WITH_CONTROL),
    SAMPLE(OFFER, WITH_CONTROL),
    SAMPLE("\6\0\0\0\xff\xff\xff\xf9\x10\0\0\1zip", WITH_CONTROL),
    SAMPLE("\xfa\0\1\2", NEVER),
    SAMPLE("\xfb\0\2\0\2\0\1\0" PRESS_A RELEASE_A, NEVER),
};

static struct rfb_filter *filter;
static struct buf out;

static int tear_down(void **state)
{
    rfb_filter_destroy(TAKE(filter));
    buf_clear(&out);
    return 0;
}

static void begin(bool watcher, bool has_control)
{
    tear_down(NULL);
    filter = rfb_filter_create(watcher, &out);
    rfb_filter_set_control(filter, has_control, &out);
}

static int feed(struct bytes bytes)
{
    struct error err;
    return rfb_filter_feed(filter, bytes.data, bytes.length, &out, &err);
}

static int feed_in_pieces(const struct buf *input)
{
    for (size_t at = 0, length; at < input->length; at += length) {
        length = random_size(6);
        length = MIN(length, input->length - at);
        if (feed((struct bytes){input->data + at, length}) < 0)
            return -1;
    }
    return 0;
}

static void expect(struct bytes bytes)
{
    assert_int_equal(out.length, bytes.length);
    assert_memory_equal(buf_text(&out), bytes.data ?: "", bytes.length);
    buf_clear(&out);
}

static void random_messages(struct buf *input, struct buf *passed, bool has_control)
{
    for (int i = 0; i < 40; i++) {
        const struct sample *sample = &samples[random_below(COUNT(samples))];
        buf_append(input, sample->bytes.data, sample->bytes.length);
        if (sample->fate == ALWAYS || (sample->fate == WITH_CONTROL && has_control))
            buf_append(passed, sample->bytes.data, sample->bytes.length);
    }
}

static void any_chunking_filters_alike(void **state)
{
    for (int round = 0; round < 500; round++) {
        AUTO_BUF struct buf input = {0}, passed = {0};
        random_messages(&input, &passed, round % 2);
        begin(false, round % 2);
        assert_int_equal(feed_in_pieces(&input), 0);
        expect((struct bytes){passed.data, passed.length});
    }
}

/* Whatever gets through without control is whole messages, none of which a second filter finds to drop. */
static void hostile_bytes_never_become_input(void **state)
{
    for (int round = 0; round < 3000; round++) {
        AUTO_BUF struct buf input = {0}, passed = {0};
        random_messages(&input, &passed, false);
        for (size_t i = random_size(4); i > 0; i--)
            input.data[random_below((uint32_t)input.length)] = (char)random_below(256);
        begin(false, false);
        int result = feed((struct bytes){input.data, input.length});
        buf_clear(&passed);
        buf_append(&passed, buf_text(&out), out.length);

        begin(false, false);
        assert_int_equal(feed_in_pieces(&input), result);
        expect((struct bytes){passed.data, passed.length});

        begin(false, false);
        buf_append(&passed, REQUEST, sizeof(REQUEST) - 1);
        assert_int_equal(feed_in_pieces(&passed), 0);
        expect((struct bytes){passed.data, passed.length});
    }
}

static void a_message_needs_control_from_end_to_end(void **state)
{
    FOR_EACH(sample, samples) {
        struct bytes bytes = sample->bytes;
        for (size_t cut = 1; cut < bytes.length; cut++)
            for (int change = 0; change < 3; change++) { /* gained; lost; lost and regained */
                begin(false, change > 0);
                feed((struct bytes){bytes.data, cut});
                rfb_filter_set_control(filter, false, &out);
                rfb_filter_set_control(filter, change != 1, &out);
                feed((struct bytes){bytes.data + cut, bytes.length - cut});
                expect(sample->fate == ALWAYS ? bytes : NOTHING);
                feed(BYTES(REQUEST));
                expect(BYTES(REQUEST));
            }
    }
}

static void losing_control_releases_what_is_held(void **state)
{
    begin(false, true);
    feed(BYTES(PRESS_A PRESS_A "\4\1\0\0\0\0\0c\4\0\0\0\0\0\0c"
                               "\xff\0\0\1\0\0\0b\0\0\0\x30"
                               "\xff\0\0\1\0\0\0d\0\0\0\x20\xff\0\0\0\0\0\0D\0\0\0\x20"
                               "\5\1\0\1\0\2" OFFER));
    buf_clear(&out);
    rfb_filter_set_control(filter, false, &out);
    expect(BYTES("\5\0\0\1\0\2\xff\0\0\0\0\0\0b\0\0\0\x30" RELEASE_A "\6\0\0\0\xff\xff\xff\xfc\x08\0\0\0"));
    rfb_filter_set_control(filter, false, &out);
    expect(NOTHING);
}

static void no_more_keys_are_pressed_than_can_be_released(void **state)
{
    begin(false, true);
    for (int i = 0; i < 2 * RFB_KEYS_HELD_MAX; i++)
        feed((struct bytes){(char[]){4, 1, 0, 0, 0, 0, 1, (char)i}, 8});
    assert_int_equal(out.length, 8 * RFB_KEYS_HELD_MAX);
    rfb_filter_set_control(filter, false, &out);
    assert_int_equal(out.length, 16 * RFB_KEYS_HELD_MAX);
}

static void the_server_never_sees_the_extended_pointer(void **state)
{
    begin(false, true);
    feed(BYTES("\2\0\0\2\xff\xff\xfe\xc4\0\0\0\7\5\x81\0\1\0\2\2\5\x80\0\1\0\2\1\5\1\0\1\0\2"));
    expect(BYTES("\2\0\0\1\0\0\0\7\5\1\0\1\0\2\5\x80\0\1\0\2\5\1\0\1\0\2"));
}

static void a_watcher_only_gets_notices_of_the_clipboard(void **state)
{
    begin(true, true);
    expect(BYTES("\2\0\0\1\xc0\xa1\xe5\xce\6\0\0\0\xff\xff\xff\xf8\x09\0\0\1\0\0\0\0"));
    feed(BYTES(CAPABILITIES PRESS_A "\6\0\0\0\xff\xff\xff\xfc\2\0\0\1\2\0\0\1\0\0\0\7"));
    expect(BYTES("\2\0\0\2\0\0\0\7\xc0\xa1\xe5\xce"));
}

static void an_oversized_clipboard_is_skipped(void **state)
{
    begin(false, true);
    feed(BYTES("\6\0\0\0\0\x20\0\0"));
    for (int i = 0; i < (2 << 20) / 8; i++)
        feed(BYTES(PRESS_A));
    feed(BYTES(REQUEST));
    expect(BYTES(REQUEST));
}

static void what_cannot_be_framed_is_an_error(void **state)
{
    const struct bytes bad[] = {
        BYTES("\1"),
        BYTES("\xff\1"),
        BYTES("\2\0\xff\xff"),
        BYTES("\xf8\0\0\0\0\0\0\0\x41"),
        BYTES("\6\0\0\0\xff\xff\xff\xfd"),
        BYTES("\6\0\0\0\xff\xff\xff\xf0\1\0\0\1\0\0\0\0" PRESS_A),
        BYTES("\6\0\0\0\xff\xff\xff\xf4\x08\0\0\1" PRESS_A),
    };
    FOR_EACH(bytes, bad) {
        begin(false, true);
        assert_int_equal(feed(*bytes), -1);
        assert_int_equal(feed(BYTES(REQUEST)), -1);
        expect(NOTHING);
    }
}

static void each_version_gets_its_own_handshake(void **state)
{
    const struct {
        struct bytes client, server;
        enum rfb_step end;
    } cases[] = {
        {BYTES("RFB 003.003\n\0"), BYTES("\0\0\0\1"), RFB_DONE},
        {BYTES("RFB 003.005\n\0"), BYTES("\0\0\0\1"), RFB_DONE},
        {BYTES("RFB 003.007\n\1\0"), BYTES("\1\1"), RFB_DONE},
        {BYTES("RFB 003.008\n\1\0"), BYTES("\1\1\0\0\0\0"), RFB_DONE},
        {BYTES("RFB 003.889\n\1\0"), BYTES("\1\1\0\0\0\0"), RFB_DONE},
        {BYTES("RFB 003.007\n\2"), BYTES("\1\1"), RFB_FAILED},
        {BYTES("GET / HTTP/1"), NOTHING, RFB_FAILED},
    };
    FOR_EACH(item, cases) {
        struct rfb_handshake handshake;
        rfb_handshake_begin(&handshake, false, &out);
        expect(BYTES("RFB 003.008\n"));
        for (size_t i = 0; i < item->client.length; i++)
            assert_int_equal(rfb_handshake_feed(&handshake, item->client.data + i, 1, &out), 1);
        assert_int_equal(rfb_handshake_feed(&handshake, REQUEST, 10, &out), 0);
        assert_int_equal(handshake.step, item->end);
        expect(item->server);
    }
}

static void no_bytes_get_past_the_password(void **state)
{
    for (int round = 0; round < 2000; round++) {
        char input[64];
        snprintf(input, sizeof(input), "RFB 003.%03u\n", random_below(10));
        for (size_t i = 12; i < sizeof(input); i++)
            input[i] = (char)random_below(3);
        struct rfb_handshake handshake;
        rfb_handshake_begin(&handshake, true, &out);
        rfb_handshake_feed(&handshake, input, sizeof(input), &out);
        assert_true(handshake.step == RFB_FAILED ||
                    (handshake.step == RFB_AWAITS_VERDICT && !rfb_handshake_knows(&handshake, "password")));
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(any_chunking_filters_alike),
        TEST(hostile_bytes_never_become_input),
        TEST(a_message_needs_control_from_end_to_end),
        TEST(losing_control_releases_what_is_held),
        TEST(no_more_keys_are_pressed_than_can_be_released),
        TEST(the_server_never_sees_the_extended_pointer),
        TEST(a_watcher_only_gets_notices_of_the_clipboard),
        TEST(an_oversized_clipboard_is_skipped),
        TEST(what_cannot_be_framed_is_an_error),
        TEST(each_version_gets_its_own_handshake),
        TEST(no_bytes_get_past_the_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
