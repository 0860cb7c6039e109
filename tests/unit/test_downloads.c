/* Names for downloads, and the gateway's handling of the commands and events that concern them. */
#include "confined/gateway/cdp/cdp_command.h"
#include "confined/gateway/cdp/cdp_traffic.h"
#include "confined/tools/browser/download_name.h"
#include "lib/base/text.h"
#include "lib/http/websocket_codec.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/param.h>

#include <cmocka.h>

static void names_keep_what_they_can(void **state)
{
    static const struct {
        const char *suggested;
        int copy;
        const char *name;
    } cases[] = {
        {"résumé.pdf", 0, "résumé.pdf"}, {"a.tar.gz", 2, "a (2).tar.gz"}, {"../../x", 0, "_.._x"},
        {"..", 1, "download (1)"},       {"-rf\n\xff", 0, "rf__"},
    };
    FOR_EACH(each, cases) {
        AUTO_FREE char *name = download_name(each->suggested, each->copy);
        assert_string_equal(name, each->name);
    }
}

static void any_name_becomes_one_visible_component(void **state)
{
    static const char *const pieces[] = {".", "/", "-", " ", "\x1b", "\xe2", "履", "a", ".tar", "😀"};
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF struct buf suggested = {0};
        for (int left = rand_r(&seed) % (round % 2 ? 6 : 300); left > 0; left--)
            buf_append_text(&suggested, pieces[rand_r(&seed) % COUNT(pieces)]);
        AUTO_FREE char *name = download_name(buf_text(&suggested), round % 3 ? 0 : INT_MAX);
        AUTO_JSON json_t *valid = json_string(name);
        assert_non_null(valid);
        assert_in_range(strlen(name), 1, NAME_MAX);
        assert_null(strpbrk(name, "/\x1b"));
        assert_null(strchr(".- ", *name));
    }
}

static void the_method_is_found_however_it_is_written(void **state)
{
    static const char *const cases[][2] = {
        {"{\"params\":{\"method\":\"B\"},\"method\" :\n\"A\"}", "A"},
        {"{\"x\":\"\\\\\",\"y\":\"\\\",\\\"method\\\":\\\"B\",\"m\\u0065thod\":\"\\u0041\"}", "A"},
        {"{\"x\":[\"}\",\"/*\"],\"method\":\"A\"}", "A"},
        {"{\"method\":\"A\",\"method\":\"B\"}", NULL},
        {"{/**/\"method\":\"A\"}", NULL},
        {"{\"method\":\"\\x41\"}", NULL},
        {"{\"method\":\"A\\u0000\"}", NULL},
    };
    FOR_EACH(each, cases) {
        struct cdp_command command = cdp_command_scan((*each)[0], strlen((*each)[0]));
        assert_int_equal(command.unclear, !(*each)[1]);
        if ((*each)[1])
            assert_string_equal(command.method, (*each)[1]);
    }
}

static void own_messages_never_split_the_browsers(void **state)
{
    static const char subscribe[] =
        "{\"id\":1,\"method\":\"Browser.setDownloadBehavior\",\"params\":{\"eventsEnabled\":true}}";
    static const size_t sizes[] = {0, 125, 126, 65535, 65536};
    static const char filler[65536];
    AUTO_BUF struct buf wire = {0};
    AUTO_BUF struct buf passed = {0};
    struct error err;
    struct cdp_traffic *traffic = cdp_traffic_create(NULL, NULL, NULL);
    websocket_encode(&wire, WEBSOCKET_CLIENT,
                     &(struct websocket_message){WEBSOCKET_TEXT, subscribe, strlen(subscribe)});
    assert_int_equal(cdp_traffic_from_client(traffic, wire.data, wire.length, &passed, &err), 0);
    assert_int_equal(passed.length, 0);

    unsigned seed = 2;
    for (int round = 0; round < 200; round++) {
        buf_clear(&wire);
        websocket_encode(&wire, WEBSOCKET_SERVER,
                         &(struct websocket_message){WEBSOCKET_TEXT, filler, sizes[round % COUNT(sizes)]});
        assert_true(cdp_traffic_announce_download(traffic, "Browser.downloadProgress", NULL));
        while (wire.length > 0) {
            size_t wanted = 1 + rand_r(&seed) % (rand_r(&seed) % 2 ? 3 : 30000),
                   length = MIN(wanted, wire.length);
            AUTO_BUF struct buf own = {0};
            assert_int_equal(cdp_traffic_from_browser(traffic, wire.data, length, &err), 0);
            buf_consume(&wire, length);
            assert_int_equal(cdp_traffic_own_messages(traffic, true, &own, &err), 0);
            assert_int_equal(own.length > 0, wire.length == 0);
        }
    }
    cdp_traffic_destroy(traffic);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_keep_what_they_can),
        cmocka_unit_test(any_name_becomes_one_visible_component),
        cmocka_unit_test(the_method_is_found_however_it_is_written),
        cmocka_unit_test(own_messages_never_split_the_browsers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
