#include "host/server/e2b/connect.h"
#include "seeded.h"

#include <string.h>

static void only_one_whole_envelope_unwraps(void **state)
{
    for (int round = 0; round < 500; round++) {
        size_t length = random_size(17);
        AUTO_FREE char *text = xmalloc(length);
        for (size_t i = 0; i < length; i++)
            text[i] = (char)random_below(128);
        AUTO_JSON json_t *sent = json_pack("{s:s%}", "text", text, length % 4096);
        AUTO_BUF struct buf wire = {0}, message = {0};
        struct error err;
        connect_wrap(&wire, CONNECT_MESSAGE, sent);
        assert_int_equal(connect_unwrap(&wire, &message, &err), 0);
        AUTO_JSON json_t *received = json_loadb(message.data, message.length, JSON_ALLOW_NUL, NULL);
        assert_true(json_equal(sent, received));

        if (round % 3 == 0)
            buf_truncate(&wire, random_below((uint32_t)wire.length));
        else if (round % 3 == 1)
            buf_append(&wire, text, length);
        else
            ((uint8_t *)wire.data)[random_below(CONNECT_HEADER_SIZE)] ^= 1U << random_below(8);
        assert_int_equal(connect_unwrap(&wire, &message, &err), -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_one_whole_envelope_unwraps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
