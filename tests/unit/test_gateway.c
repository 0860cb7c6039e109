/* The gateway's checks, and its reading of what the browser sends. */
#include "confined/gateway/admission.h"
#include "confined/gateway/cdp/cdp_route.h"
#include "confined/gateway/cdp/cdp_traffic.h"
#include "lib/base/foreign_json.h"
#include "lib/base/text.h"
#include "lib/http/websocket_codec.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void tokens_depend_on_secret_and_purpose(void **state)
{
    struct token token = token_derive((const uint8_t *)"one", 3, "a");
    assert_string_equal(token.text, token_derive((const uint8_t *)"one", 3, "a").text);
    assert_string_not_equal(token.text, token_derive((const uint8_t *)"two", 3, "a").text);
    assert_string_not_equal(token.text, token_derive((const uint8_t *)"one", 3, "b").text);
    assert_true(token_matches(&token, token.text, TOKEN_LENGTH));
    for (size_t at = 0; at < TOKEN_LENGTH; at++) {
        struct token wrong = token;
        wrong.text[at] ^= 1;
        assert_false(token_matches(&token, wrong.text, TOKEN_LENGTH));
        assert_false(token_matches(&token, token.text, at));
    }
}

static void only_loopback_sources_are_admitted(void **state)
{
    static const struct {
        const char *host, *origin;
        bool admitted;
    } cases[] = {
        {"127.0.0.1:80", NULL, true},
        {"LocalHost", NULL, true},
        {"[::1]:9222", "http://[::1]:9222", true},
        {NULL, NULL, false},
        {"", "", false},
        {"127.0.0.10", NULL, false},
        {"localhost.example", NULL, false},
        {"localhost:1@example", NULL, false},
        {"localhost:", NULL, false},
        {"localhost:1", "http://localhost:2", false},
        {"localhost:1", "http://a.localhost:1", false},
        {"localhost:1", "null", false},
        {"localhost:1", "", false},
    };
    FOR_EACH(each, cases) {
        AUTO_HEAD struct http_head head = {0};
        if (each->host)
            http_add(&head, "host", each->host);
        if (each->origin)
            http_add(&head, "origin", each->origin);
        struct error err;
        assert_int_equal(admission_check_source(&(struct exposure){0}, &head, &err) == 0, each->admitted);
    }
}

static void listings_point_only_at_the_gateway(void **state)
{
    static const char body[] = "[{\"webSocketDebuggerUrl\":\"ws://elsewhere/devtools/page/A\","
                               "\"devtoolsFrontendUrl\":\"x\"},{\"webSocketDebuggerUrl\":\"ws://b/c\"},7]";
    AUTO_FREE char *listing = cdp_listing_rewrite(body, strlen(body), "ws://base");
    assert_string_equal(listing, "[{\"webSocketDebuggerUrl\":\"ws://base/devtools/page/A\"},"
                                 "{\"webSocketDebuggerUrl\":\"ws://base\"},7]");
    assert_null(cdp_listing_rewrite("<html>", 6, "ws://base"));
}

static void note_activation(void *context, const char *target_id)
{
    buf_printf(context, "%s;", target_id);
}

static void pass(struct cdp_traffic *traffic, enum websocket_role sender, const char *text)
{
    AUTO_BUF struct buf wire = {0};
    AUTO_BUF struct buf frames = {0};
    struct error err;
    websocket_encode(&wire, sender, &(struct websocket_message){WEBSOCKET_TEXT, text, strlen(text)});
    if (sender == WEBSOCKET_SERVER) {
        assert_int_equal(cdp_traffic_from_browser(traffic, wire.data, wire.length, &err), 0);
    } else {
        assert_int_equal(cdp_traffic_from_client(traffic, wire.data, wire.length, &frames, &err), 0);
        assert_int_equal(frames.length, wire.length);
    }
}

static void activations_name_their_tab(void **state)
{
    static const char in_session[] = "{\"id\":1,\"method\":\"Page.bringToFront\",\"sessionId\":\"S\"}";
    AUTO_BUF struct buf seen = {0};
    struct cdp_traffic *traffic = cdp_traffic_create("OWN", note_activation, &seen);
    pass(traffic, WEBSOCKET_SERVER,
         "{\"method\":\"Target.attachedToTarget\",\"params\":{\"sessionId\":\"S\","
         "\"targetInfo\":{\"targetId\":\"T\"}}}");
    pass(traffic, WEBSOCKET_CLIENT, in_session);
    pass(traffic, WEBSOCKET_CLIENT, "{\"method\":\"Page.bringToFront\"}");
    pass(traffic, WEBSOCKET_CLIENT, "{\"method\":\"Target.activateTarget\",\"params\":{\"targetId\":\"U\"}}");
    pass(traffic, WEBSOCKET_CLIENT,
         "{\"method\":\"Input.insertText\",\"params\":{\"text\":\"bringToFront\"}}");
    pass(traffic, WEBSOCKET_SERVER,
         "{\"method\":\"Target.detachedFromTarget\",\"params\":{\"sessionId\":\"S\"}}");
    pass(traffic, WEBSOCKET_CLIENT, in_session);
    assert_string_equal(buf_text(&seen), "T;OWN;U;");
    cdp_traffic_destroy(traffic);
}

static void javascript_json_is_repaired(void **state)
{
    static const char *const cases[][2] = {
        {"[\"a\\ud800b\"]", "[\"a\\ufffdb\"]"},
        {"[\"\\udc00\\ud83d\\ude00\\ud83d\"]", "[\"\\ufffd\\ud83d\\ude00\\ufffd\"]"},
        {"[\"\\\\ud800\\\"\",\"\\ud800\"]", "[\"\\\\ud800\\\"\",\"\\ufffd\"]"},
        {"{\"\\u0000\":\"\\u0000\"}", "{\"\\ufffd\":\"\\u0000\"}"},
        {"[-100000000000000000000,1,0.5]", "[-1e20,1,0.5]"},
    };
    FOR_EACH(each, cases) {
        AUTO_JSON json_t *got = json_load_foreign((*each)[0], strlen((*each)[0]));
        AUTO_JSON json_t *expected = json_loads((*each)[1], JSON_ALLOW_NUL, NULL);
        assert_true(json_equal(got, expected));
    }
}

static void any_utf16_parses_and_no_cut_text_does(void **state)
{
    static const char *const pieces[] = {"\\ud800", "\\uDBFF", "\\udc00", "\\u0000",
                                         "\\\\",    "\\\"",    "u",       "7"};
    unsigned seed = 3;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF struct buf text = {0};
        buf_append_text(&text, "[\"");
        for (int i = 0; i < 6; i++)
            buf_append_text(&text, pieces[rand_r(&seed) % COUNT(pieces)]);
        buf_append_text(&text, "\"]");
        AUTO_JSON json_t *whole = json_load_foreign(text.data, text.length);
        assert_non_null(whole);
        size_t length = 1 + rand_r(&seed) % (text.length - 1);
        AUTO_FREE char *cut = memcpy(xmalloc(length), text.data, length);
        assert_null(json_load_foreign(cut, length));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tokens_depend_on_secret_and_purpose),
        cmocka_unit_test(only_loopback_sources_are_admitted),
        cmocka_unit_test(listings_point_only_at_the_gateway),
        cmocka_unit_test(activations_name_their_tab),
        cmocka_unit_test(javascript_json_is_repaired),
        cmocka_unit_test(any_utf16_parses_and_no_cut_text_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
