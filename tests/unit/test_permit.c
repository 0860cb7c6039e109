/* What a monitor makes of the permits that it has. */
#include "host/sandbox/permit.h"
#include "seeded.h"

static void grant(const char *operation, const char *key, const char *value)
{
    AUTO_JSON json_t *arguments = json_pack("{ss ss}", "name", "box", key, value);
    permits_grant(operation, arguments);
}

static int spend(const char *operation, const char *rule)
{
    AUTO_JSON json_t *arguments = json_pack("{ss}", "rule", rule);
    return permit_spend(operation, arguments, &(struct error){0});
}

static void a_change_is_made_once_and_as_it_was_asked_for(void **state)
{
    grant("net_deny", "rule", "a.test");
    assert_int_equal(spend("net_allow", "a.test"), -1);
    assert_int_equal(spend("net_deny", "b.test"), -1);
    assert_int_equal(spend("net_deny", "a.test"), 0);
    assert_int_equal(spend("net_deny", "a.test"), -1);
}

static void an_earlier_change_cannot_undo_a_later_one(void **state)
{
    permits_grant("claim", NULL);
    grant("net_allow", "rule", "a.test");
    grant("net_rm", "rule", "a.test");
    grant("net_deny", "rule", "b.test");
    assert_int_equal(spend("net_rm", "a.test"), 0);
    assert_int_equal(spend("net_allow", "a.test"), -1);
    assert_int_equal(spend("net_deny", "b.test"), 0);
    assert_int_equal(permit_spend("claim", NULL, &(struct error){0}), 0);
}

static void a_profile_outlasts_any_number_of_changes(void **state)
{
    struct error err;
    grant("desktop_start", "profile_id", "work");
    for (int i = 0; i < 3000; i++)
        grant("net_allow", "rule", "a.test");
    assert_int_equal(permit_check("profile_id", "work", &err), 0);
    assert_int_equal(permit_check("profile_id", "home", &err), -1);
    assert_int_equal(permit_check("program", "work", &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_is_made_once_and_as_it_was_asked_for),
        cmocka_unit_test(an_earlier_change_cannot_undo_a_later_one),
        cmocka_unit_test(a_profile_outlasts_any_number_of_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
