/* What `image pull` parses: references, challenges and registries.conf. */
#include "host/image/reference.h"
#include "host/image/settings.h"
#include "host/image/transfer.h"
#include "lib/base/text.h"
#include "seeded.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void references_are_split(void **state)
{
    static const struct {
        const char *text, *host, *repository, *tag, *digest;
    } cases[] = {
        {"app", "", "app", "", ""},
        {"app:5000", "", "app", "5000", ""},
        {"team/app:v1.2_X-y", "", "team/app", "v1.2_X-y", ""},
        {"local/a__b--c.d", "", "local/a__b--c.d", "", ""},
        {"localhost/app", "localhost", "app", "", ""},
        {"box:5000/app", "box:5000", "app", "", ""},
        {"Registry.Example.com/a/b/c:1@" DIGEST, "registry.example.com", "a/b/c", "1", DIGEST},
        {"[::1]:5000/app@" DIGEST, "[::1]:5000", "app", "", DIGEST},
    };
    FOR_EACH(expected, cases) {
        struct reference reference;
        struct error err;
        assert_int_equal(reference_parse(expected->text, &reference, &err), 0);
        assert_string_equal(reference.host, expected->host);
        assert_string_equal(reference.repository, expected->repository);
        assert_string_equal(reference.tag, expected->tag);
        assert_string_equal(reference.digest, expected->digest);
    }
}

static void bad_references_are_refused(void **state)
{
    static const char *const bad[] = {
        "",
        "App",
        "app:",
        "app:-1",
        "app:a:b",
        "app@",
        "app@sha256:12",
        "/app",
        "app/",
        "a//b",
        "a/../b",
        "a.test/",
        "a.test:0/b",
        "a.test:65536/b",
        "me@a.test/b",
        "https://a.test/b",
        "a.test/b?c",
        "a b",
        "app\n",
        "[::1/app",
        "-a.test/b",
    };
    FOR_EACH(text, bad) {
        struct reference reference;
        struct error err;
        if (reference_parse(*text, &reference, &err) == 0)
            fail_msg("accepted \"%s\"", *text);
    }
}

static void loopback_is_only_what_cannot_lead_elsewhere(void **state)
{
    static const char *const yes[] = {"localhost", "localhost:5000", "127.0.0.1", "127.9.9.9:1", "[::1]:80"};
    static const char *const no[] = {"localhost.example.com", "127.0.0.1.example.com", "128.0.0.1", "[::2]",
                                     ""};
    FOR_EACH(host, yes)
        assert_true(host_is_loopback(*host));
    FOR_EACH(host, no)
        assert_false(host_is_loopback(*host));
}

static void assert_json(const json_t *actual, const char *text)
{
    AUTO_JSON json_t *expected = json_loads(text, 0, NULL);
    if (!json_equal(actual, expected))
        fail_msg("got %s", json_dumps(actual, 0));
}

static void challenges_are_split(void **state)
{
    AUTO_JSON json_t *found = json_object();
    challenge_parse("Negotiate, BASIC realm=\"a\\\"b\", Bearer Realm = r ,scope=\"x:pull,push\",open=\"\\",
                    found);
    assert_json(found, "{\"negotiate\": {}, \"basic\": {\"realm\": \"a\\\"b\"},"
                       "\"bearer\": {\"realm\": \"r\", \"scope\": \"x:pull,push\", \"open\": \"\\\\\"}}");
}

static void toml_is_read_as_people_save_it(void **state)
{
    struct error err;
    AUTO_JSON json_t *conf = toml_parse("\xef\xbb\xbf# note\r\nl = [ # more\r\n 'a',\r\n \"#b\",\r\n]\r\n\r\n"
                                        "[[r]]\r\nm = [{x = true}]\r\n[[r]]\r\n[[r.m]]\r\nx=false\r\n"
                                        "[t]\r\n  \"a.b\" = \"\"",
                                        &err);
    assert_json(conf, "{\"l\": [\"a\", \"#b\"], \"r\": [{\"m\": [{\"x\": true}]}, {\"m\": [{\"x\": false}]}],"
                      "\"t\": {\"a.b\": \"\"}}");
    static const char *const bad[] = {"\na = 'b", "\na = ['b' 'c']", "\na = 'b' c", "\n[a",
                                      "a = true\n[a.b]"};
    FOR_EACH(text, bad) {
        assert_null(toml_parse(*text, &err));
        assert_non_null(after_prefix(err.message, "line 2 "));
    }
}

static void any_text_is_parsed_or_refused(void **state)
{
    static const char *const pieces[] = {"a",  "b1", "a", ".",  "/",    ":",    "-",
                                         "=",  "[",  "]", "{",  "}",    "\"",   "'",
                                         "\\", ",",  " ", "\n", "true", "\xff", ("@" DIGEST)};
    int references = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO_BUF struct buf text = {0};
        for (size_t count = random_size(4); count > 0; count--)
            buf_append_text(&text, pieces[random_below(round % 2 ? COUNT(pieces) : 7)]);
        AUTO_FREE char *exact = xstrdup(text.data); /* so that ASan sees a read past its end */
        struct error err;
        struct reference reference;
        AUTO_JSON json_t *challenges = json_object();
        challenge_parse(exact, challenges);
        json_decref(toml_parse(exact, &err));
        if (reference_parse(exact, &reference, &err) < 0)
            continue;
        AUTO_FREE char *again = reference_format(&reference);
        assert_string_equal(again, exact);
        references++;
    }
    assert_true(references > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(references_are_split),
        cmocka_unit_test(bad_references_are_refused),
        cmocka_unit_test(loopback_is_only_what_cannot_lead_elsewhere),
        cmocka_unit_test(challenges_are_split),
        cmocka_unit_test(toml_is_read_as_people_save_it),
        cmocka_unit_test(any_text_is_parsed_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
