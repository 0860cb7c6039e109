/* Adding agent to an image's account files. */
#include "inside/isolation/accounts.h"
#include "seeded.h"

#include <string.h>

#define AGENT "agent:*:1000:1000::/home/agent:/bin/sh"

static void agent_is_placed_by_its_id(void **state)
{
    static const char *const cases[][2] = {
        {"", AGENT "\n"},
        {"root:x:0:0", "root:x:0:0\n" AGENT "\n"},
        {"a:x:10000:1000\nagents:x:1000\r\n\nb:x:1", "a:x:10000:1000\n" AGENT "\nagents:x:1000\r\n\nb:x:1\n"},
        {"agent:x:5:5\nagent\n", AGENT "\n"},
        {"root:x:0:0\nagent:x:1000:7:Its Own:/h:/bin/zsh", NULL},
    };
    FOR_EACH(pair, cases) {
        AUTO_BUF struct buf out = {0};
        assert_int_equal(accounts_add((*pair)[0], AGENT, &out), (*pair)[1] != NULL);
        assert_string_equal(buf_text(&out), (*pair)[1] ?: "");
    }
}

static void adding_twice_changes_nothing(void **state)
{
    static const char *const pieces[] = {"agent", ":", ":", "1000", "x", "\n", "\r\n", "0"};
    for (int round = 0; round < 5000; round++) {
        AUTO_BUF struct buf table = {0}, once = {0}, twice = {0};
        for (uint32_t count = random_below(20); count > 0; count--)
            buf_append_text(&table, pieces[random_below(COUNT(pieces))]);
        if (!accounts_add(buf_text(&table), AGENT, &once))
            continue;
        assert_non_null(strstr(buf_text(&once), AGENT "\n"));
        assert_false(accounts_add(buf_text(&once), AGENT, &twice));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agent_is_placed_by_its_id),
        cmocka_unit_test(adding_twice_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
