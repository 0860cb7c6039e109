/* Running the host's programs. */
#include "lib/base/process.h"
#include "seeded.h"

/* Callers pass the time that is left, which may be none. */
static void no_time_left_is_a_deadline_too(void **state)
{
    static const int64_t timeouts_ms[] = {0, -1};
    FOR_EACH(timeout_ms, timeouts_ms) {
        AUTO_RESULT struct process_result result = {0};
        struct error err;
        assert_int_equal(process_run(&(struct process){ARGV("sleep", "30")}, *timeout_ms, 1, &result, &err),
                         -1);
        assert_int_equal(err.code, ERR_TIMEOUT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_time_left_is_a_deadline_too)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
