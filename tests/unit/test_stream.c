/* What streams hold when their readers stall. */
#include "lib/base/mem.h"
#include "lib/io/relay.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

struct stalled {
    int writer, reader;
    struct relay *relay;
};

static struct stream *connected(int *other_end)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    *other_end = pair[1];
    return stream_from_fd(pair[0]);
}

/* Feeds a new relay until it takes no more, and returns how much it then holds. */
static size_t stall(struct stalled *stalled)
{
    static const char block[256 << 10];
    struct stream *from = connected(&stalled->writer), *to = connected(&stalled->reader);
    stalled->relay = relay_start(from, to, NULL, NULL);
    while (stream_room(to) > 0) {
        send(stalled->writer, block, sizeof(block), 0);
        loop_turn();
    }
    const char *data;
    return stream_peek(from, &data) + stream_queued(to);
}

static void release(struct stalled *stalled)
{
    relay_cancel(stalled->relay);
    close(stalled->writer);
    close(stalled->reader);
}

static void buffers_shrink_while_many_readers_stall(void **state)
{
    struct stalled all[200];
    size_t first = stall(&all[0]), last = 0;
    for (size_t i = 1; i < COUNT(all); i++)
        last = stall(&all[i]);
    assert_true(first >= 128 << 10);
    assert_true(last <= 80 << 10);

    FOR_EACH(stalled, all)
        release(stalled);
    assert_true(stall(&all[0]) >= 128 << 10);
    release(&all[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(buffers_shrink_while_many_readers_stall)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
