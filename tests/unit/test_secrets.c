/* Secrets' values, hosts and substitution, and picking certificates out of PEM. Nothing here does I/O. */
#include "seeded.h"

#include "confined/secrets/filters.h"
#include "host/secret_store/extra_cas.h"
#include "lib/base/text.h"
#include "model/secret/definition.h"

#include <nettle/base64.h>

#define CERTIFICATE(body) "-----BEGIN CERTIFICATE-----\n" body "\n-----END CERTIFICATE-----\n"

static struct destination destination_of(const char *authority)
{
    struct destination destination;
    struct error err;
    assert_int_equal(destination_parse(authority, 443, &destination, &err), 0);
    return destination;
}

static void expect_substitution(const char *sent, const char *value, const char *expected)
{
    AUTO_HEAD struct http_head request = {0};
    http_add(&request, "authorization", sent);
    http_add(&request, "X-Other", sent);
    substitute_secret(&request, "Authorization", "MONITOR", value);
    assert_string_equal(http_get(&request, "Authorization"), expected);
    assert_string_equal(http_get(&request, "X-Other"), sent);
}

static void only_the_own_header_changes(void **state)
{
    static const char *const cases[][2] = {
        {"MONITOR", "value"},
        {"Bearer MONITOR", "Bearer value"},
        {"token MONITOR MONITOR", "token value MONITOR"},
        {"Bearer HOLDE", "Bearer HOLDE"},
        {"Basic MONITOR", "Basic value"},
        {"Basic dTpw", "Basic dTpw"},
        {"Basic !!", "Basic !!"},
        {"Basic ", "Basic "},
    };
    FOR_EACH(row, cases)
        expect_substitution((*row)[0], "value", (*row)[1]);
}

static char *basic(const char *scheme, const char *user, const char *password)
{
    AUTO_FREE char *plain = xasprintf("%s:%s", user, password);
    AUTO_FREE char *encoded = xcalloc(BASE64_ENCODE_RAW_LENGTH(strlen(plain)) + 1, 1);
    base64_encode_raw(encoded, strlen(plain), (const uint8_t *)plain);
    return xasprintf("%s %s", scheme, encoded);
}

static char *random_text(void)
{
    size_t length = random_size(8);
    char *text = xcalloc(length + 1, 1);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)(' ' + random_below(224));
    return text;
}

static void basic_credentials_are_encoded_again(void **state)
{
    for (int round = 0; round < 500; round++) {
        AUTO_FREE char *other = random_text();
        AUTO_FREE char *value = random_text();
        AUTO_FREE char *sent =
            round % 2 ? basic("Basic", other, "MONITOR") : basic("bASIC ", "MONITOR", other);
        AUTO_FREE char *expected = round % 2 ? basic("Basic", other, value) : basic("Basic", value, other);
        expect_substitution(sent, value, expected);
    }
}

static void requests_stay_with_the_tunnel(void **state)
{
    static const struct {
        const char *method, *target, *host, *becomes;
    } cases[] = {
        {"GET", "/a", "api.test", "/a"},
        {"GET", "/a", "API.test.:443", "/a"},
        {"GET", "/a", NULL, "/a"},
        {"OPTIONS", "*", "api.test", "*"},
        {"GET", "HTTPS://api.test?q", "api.test", "/?q"},
        {"GET", "/", ""},
        {"GET", "/", "api.test:444"},
        {"GET", "/", "api.test.other.test"},
        {"GET", "/", "api.test@other.test"},
        {"GET", "https://other.test/", "api.test"},
        {"GET", "https://api.test@other.test/", "api.test"},
        {"GET", "https://api.test/", "other.test"},
        {"GET", "http://api.test/", "api.test"},
        {"TRACE", "/", "api.test"},
        {"trace", "/", "api.test"},
        {"TRACK", "/", "api.test"},
        {"CONNECT", "api.test:443", "api.test"},
    };
    struct destination tunnel = destination_of("api.test");
    FOR_EACH(row, cases) {
        AUTO_HEAD struct http_head request = {xstrdup(row->method), xstrdup(row->target)};
        if (row->host)
            http_add(&request, "Host", row->host);
        struct error err;
        assert_int_equal(filter_confine(&(struct origin){tunnel}, &request, NULL, &err),
                         row->becomes ? 0 : -1);
        assert_string_equal(request.target, row->becomes ?: row->target);
        assert_string_equal(http_get(&request, "Host"), row->host ?: "api.test");
    }
}

static void hosts_match_whole(void **state)
{
    AUTO_RECORD struct secret secret = {.hosts = (const char *[]){"Any.test.", "one.test:443", "[::1]", NULL},
                                        .env = (const char *[]){"T", NULL}};
    struct error err;
    assert_int_equal(secret_define("id", &secret, &(struct secret){0}, &err), 0);
    static const struct {
        const char *authority;
        bool covered;
    } cases[] = {
        {"any.test", true}, {"any.test:8443", true}, {"one.test", true}, {"[::1]:9", true},
        {"one.test:8443"},  {"a.any.test"},          {"many.test"},      {"any.test.other"},
    };
    FOR_EACH(row, cases) {
        struct destination destination = destination_of(row->authority);
        assert_int_equal(secret_is_for(&secret, &destination), row->covered);
    }
}

static void values_are_one_line(void **state)
{
    static const char *const cases[][2] = {
        {"v", "v"},
        {"v\n", "v"},
        {"\xef\xbb\xbfv w\r\n", "v w"},
        {""},
        {"\n"},
        {" \r\n"},
        {" v \n\n", "v"},
        {"v\rw"},
        {"\xef\xbb\xbf"},
        {"v\tw"},
        {"v\x7f"},
    };
    FOR_EACH(row, cases) {
        AUTO_FREE char *value = NULL;
        struct error err;
        assert_int_equal(secret_parse_value((*row)[0], strlen((*row)[0]), &value, &err), (*row)[1] ? 0 : -1);
        assert_string_equal(value ?: "none", (*row)[1] ?: "none");
    }
}

static void only_new_certificates_leave_a_file(void **state)
{
    static const char text[] =
        "-----BEGIN CERTIFICATE-----\nCUT\n-----BEGIN PRIVATE KEY-----\nKEY\n-----END PRIVATE KEY-----\n"
        "-----END CERTIFICATE-----\n"
        "a note\r\n-----BEGIN CERTIFICATE-----\r\nAA\r\n\r\nAA\r\n-----END CERTIFICATE-----\r\n" CERTIFICATE(
            "AAAA") CERTIFICATE("KNOWN") CERTIFICATE("BBBB");
    for (size_t length = 0; length < sizeof(text); length++) {
        AUTO_BUF struct buf out = {0};
        pem_add_certificates(text, length, CERTIFICATE("KNOWN"), &out);
        assert_null(strstr(buf_text(&out), "KEY"));
        if (length == strlen(text))
            assert_string_equal(buf_text(&out), CERTIFICATE("AAAA") CERTIFICATE("BBBB"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_own_header_changes),
        cmocka_unit_test(basic_credentials_are_encoded_again),
        cmocka_unit_test(requests_stay_with_the_tunnel),
        cmocka_unit_test(hosts_match_whole),
        cmocka_unit_test(values_are_one_line),
        cmocka_unit_test(only_new_certificates_leave_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
