/* The lifetime of exported AWS credentials. */
#include "seeded.h"

#include "model/secret/aws_credentials.h"

#include <string.h>

static int parse_expiry(const char *expiry, struct aws_credentials *credentials, struct error *err)
{
    AUTO_FREE char *text = xasprintf(
        "{\"AccessKeyId\": \"a\", \"SecretAccessKey\": \"hidden\", \"Expiration\": \"%s\"}", expiry);
    return aws_credentials_parse(text, credentials, err);
}

static void an_expiry_is_the_same_in_any_zone(void **state)
{
    for (int round = 0; round < 1000; round++) {
        time_t expiry = 1700000000L + random_below(1000000000);
        int minutes = (int)random_below(97) * 15 - 12 * 60;
        time_t local = expiry + minutes * 60L;
        char stamp[32];
        strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%S", gmtime(&local));
        AUTO_FREE char *text = xasprintf("%s%s%c%02d:%02d", stamp, round % 2 ? ".250000" : "",
                                         minutes < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
        struct aws_credentials credentials;
        struct error err;
        assert_int_equal(parse_expiry(text, &credentials, &err), 0);
        assert_true(credentials.expires);
        assert_int_equal(credentials.expiry, expiry);
    }
}

static void other_text_is_refused_unquoted(void **state)
{
    static const char *const expiries[] = {"", "soon", "2030-01-02", "2030-01-02T03:04:05+00:00 or so"};
    struct aws_credentials credentials;
    struct error err;
    FOR_EACH(expiry, expiries) {
        assert_int_equal(parse_expiry(*expiry, &credentials, &err), -1);
        assert_null(strstr(err.message, "hidden"));
    }
    assert_int_equal(aws_credentials_parse("{}", &credentials, &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_expiry_is_the_same_in_any_zone),
        cmocka_unit_test(other_text_is_refused_unquoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
