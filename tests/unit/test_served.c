/* Admission and rewriting for the IDE and ports, on seeded random requests. */
#include "confined/gateway/ports/served.h"
#include "lib/base/text.h"
#include "model/options/origin.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    ROUNDS = 3000
};

static const struct exposure exposure = {.port = 7000};
static const struct served served = {&exposure, (const uint8_t *)"secret", 6};

static void append_noise(struct buf *out, unsigned *seed)
{
    static const char *const pieces[] = {"/", "\\", "\t", "a", "=", ";", " ", "%2f", ".", "&", "\""};
    for (int count = rand_r(seed) % 6; count > 0; count--)
        buf_append_text(out, pieces[(size_t)rand_r(seed) % COUNT(pieces)]);
}

static int admit_url(const char *url, struct visit *visit)
{
    const char *host = after_prefix(url, "http://"), *path = host + strcspn(host, "/");
    AUTO_FREE char *name = xstrndup(host, (size_t)(path - host));
    AUTO_HEAD struct http_head request = {.method = xstrdup("GET"), .target = xstrdup(path)};
    http_add(&request, "Host", name);
    struct error err;
    return served_admit(&served, &request, visit, &err);
}

static void a_link_admits_to_its_thing_until_a_character_changes(void **state)
{
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        int thing = round == 0 ? SERVED_IDE : rand_r(&seed) % 65536;
        AUTO_FREE char *url = served_url(&served, thing);
        struct visit visit;
        assert_int_equal(admit_url(url, &visit), 0);
        assert_int_equal(visit.thing, thing);

        char *part = round % 2 ? url + strlen("http://") : strchr(url, '?') + 1;
        char *changed = part + (size_t)rand_r(&seed) % strcspn(part, ":");
        *changed = *changed == '1' ? '2' : '1';
        assert_int_equal(admit_url(url, &visit), -1);
    }
}

static void no_credential_is_forwarded_and_no_redirect_leaves(void **state)
{
    const struct visit visit = {.thing = 80, .origin = "http://own.localhost"};
    unsigned seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_BUF struct buf target = {0};
        AUTO_BUF struct buf cookie = {0};
        AUTO_BUF struct buf sent = {0};
        buf_append_text(&target, "/");
        append_noise(&target, &seed);
        buf_append_text(&target, "?");
        for (int copy = 0; copy < 2; copy++) {
            append_noise(&target, &seed);
            buf_append_text(&target, "&" SERVED_TOKEN_PARAMETER "=SECRET&kept");
            append_noise(&cookie, &seed);
            buf_append_text(&cookie, "; " HTTP_ACCESS_COOKIE "=SECRET; own=1");
        }
        AUTO_FREE char *referer = xasprintf("%s%s", round % 2 ? visit.origin : "http://other", target.data);
        AUTO_HEAD struct http_head request = {.method = xstrdup("GET"), .target = xstrdup(target.data)};
        http_add(&request, "Cookie", cookie.data);
        http_add(&request, "cookie", cookie.data);
        http_add(&request, "Referer", referer);
        served_rewrite_request(&visit, &request);
        http_head_write(&request, &sent);
        assert_null(strstr(buf_text(&sent), "SECRET"));
        assert_non_null(strstr(request.target, "kept"));
        assert_non_null(strstr(http_get(&request, "Cookie"), "own=1"));

        AUTO_FREE char *location = served_clean_location(target.data);
        assert_null(strstr(location, "SECRET"));
        assert_true(location[0] == '/' && !strchr("/\\\t", location[1]));
    }
}

static void origins_are_written_as_browsers_send_them(void **state)
{
    static const struct {
        const char *typed, *origin;
    } cases[] = {
        {"HTTPS://App.Example:443/", "https://app.example"},
        {"http://localhost:80", "http://localhost"},
        {"https://a.example:80", "https://a.example:80"},
        {""},
        {"a.example"},
        {"https://"},
        {"https://*.example"},
        {"https://user@a.example"},
        {"https://a.example:0"},
        {"https://a..example"},
        {"https://a.example\r\nX: y"},
    };
    FOR_EACH(each, cases) {
        AUTO_FREE char *origin = NULL;
        struct error err;
        assert_int_equal(origin_parse(each->typed, &origin, &err), each->origin ? 0 : -1);
        assert_string_equal(origin ?: "", each->origin ?: "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_admits_to_its_thing_until_a_character_changes),
        cmocka_unit_test(no_credential_is_forwarded_and_no_redirect_leaves),
        cmocka_unit_test(origins_are_written_as_browsers_send_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
