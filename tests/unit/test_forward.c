/* The HTTP forwarder, between socket pairs that play the client and the server. */
#include "lib/base/text.h"
#include "lib/http/forward.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#define GET "GET / HTTP/1.1\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
#define CHUNKED_OK "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

static struct {
    struct http_forward *forward;
    int client, server;
    int upstreams;
} rig;

static struct stream *open_pair(int *far_end)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    close_fd(far_end);
    *far_end = pair[0];
    return stream_from_fd(pair[1]);
}

static void on_request(void *context, struct http_head *request)
{
    bool reuse = http_forward_can_reuse(rig.forward);
    rig.upstreams += !reuse;
    http_forward_send(rig.forward, reuse ? NULL : open_pair(&rig.server));
}

static void on_done(void *context)
{
    rig.forward = NULL;
}

static int set_up(void **state)
{
    static const struct http_forward_hooks hooks = {.request = on_request, .done = on_done};
    rig.client = rig.server = -1;
    rig.upstreams = 0;
    rig.forward = http_forward_start(open_pair(&rig.client), NULL, &hooks, NULL);
    return 0;
}

static int tear_down(void **state)
{
    http_forward_cancel(rig.forward);
    close_fd(&rig.client);
    close_fd(&rig.server);
    return 0;
}

static void set_flag(void *flag)
{
    *(bool *)flag = true;
}

/* Socket pairs deliver at once, so a few turns of the loop do all that can be done. */
static void settle(void)
{
    for (int i = 0; i < 8; i++) {
        bool turned = false;
        struct timer *timer = timer_new(set_flag, &turned);
        timer_start(timer, 0);
        loop_until(&turned);
        timer_destroy(timer);
    }
}

static void say(int fd, const char *text)
{
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    settle();
}

static void hang_up(int *fd)
{
    close_fd(fd);
    settle();
}

static const char *heard(int fd)
{
    static char text[4096];
    ssize_t got = read(fd, text, sizeof(text) - 1);
    text[got > 0 ? got : 0] = '\0';
    return got == 0 ? "<closed>" : text;
}

static void pipelined_requests_take_turns_on_one_upstream(void **state)
{
    say(rig.client, "HEAD / HTTP/1.1\r\nConnection: x\r\nX: 1\r\nProxy-Authorization: 2\r\n\r\n" GET);
    assert_string_equal(heard(rig.server), "HEAD / HTTP/1.1\r\n\r\n");
    say(rig.server, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\nKeep-Alive: 5\r\n\r\n");
    assert_string_equal(heard(rig.client), "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    assert_string_equal(heard(rig.server), GET);
    say(rig.server, OK);
    assert_string_equal(heard(rig.client), OK);
    assert_int_equal(rig.upstreams, 1);
}

static void a_body_follows_100_continue_and_is_framed_anew(void **state)
{
    const char *head = "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n";
    say(rig.client, head);
    assert_string_equal(heard(rig.server), head);
    say(rig.server, "HTTP/1.1 100 Continue\r\n\r\n");
    assert_string_equal(heard(rig.client), "HTTP/1.1 100 Continue\r\n\r\n");
    say(rig.client, "003;x\r\nab");
    assert_string_equal(heard(rig.server), "2\r\nab\r\n");
    say(rig.client, "c\r\n0\r\nSum: 1\r\n\r\n");
    assert_string_equal(heard(rig.server), "1\r\nc\r\n0\r\n\r\n");
    say(rig.server, OK);
    assert_string_equal(heard(rig.client), OK);
}

static void an_early_answer_ends_the_connection(void **state)
{
    say(rig.client, "PUT / HTTP/1.1\r\nContent-Length: 99\r\n\r\n");
    say(rig.server, "HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n");
    assert_string_equal(heard(rig.client),
                        "HTTP/1.1 413 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    assert_null(rig.forward);
}

static void a_reply_ended_by_close_keeps_the_client(void **state)
{
    say(rig.client, GET);
    heard(rig.server);
    say(rig.server, "HTTP/1.0 200 OK\r\n\r\nfirst");
    assert_string_equal(heard(rig.client), CHUNKED_OK "5\r\nfirst\r\n");
    hang_up(&rig.server);
    assert_string_equal(heard(rig.client), "0\r\n\r\n");
    say(rig.client, GET);
    assert_string_equal(heard(rig.server), GET);
}

static void an_old_client_gets_no_chunks_or_interim_responses(void **state)
{
    say(rig.client, "GET / HTTP/1.0\r\n\r\n");
    say(rig.server, "HTTP/1.1 103 Hints\r\n\r\n" CHUNKED_OK "2\r\nok\r\n0\r\n\r\n");
    assert_string_equal(heard(rig.client), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nok");
    assert_string_equal(heard(rig.client), "<closed>");
}

static void a_cut_reply_does_not_look_whole(void **state)
{
    say(rig.client, GET);
    say(rig.server, CHUNKED_OK "2\r\nok\r\n");
    hang_up(&rig.server);
    assert_string_equal(heard(rig.client), CHUNKED_OK "2\r\nok\r\n");
    assert_string_equal(heard(rig.client), "<closed>");
}

static void an_extra_response_is_never_delivered(void **state)
{
    say(rig.client, GET GET);
    say(rig.server, OK OK);
    assert_string_equal(heard(rig.client), OK);
    assert_int_equal(rig.upstreams, 2);
}

static void a_kept_upstream_that_drops_lets_the_client_retry(void **state)
{
    say(rig.client, GET GET);
    say(rig.server, OK);
    hang_up(&rig.server);
    assert_string_equal(heard(rig.client), OK);
    assert_string_equal(heard(rig.client), "<closed>");
}

static void a_client_that_half_closes_is_answered(void **state)
{
    say(rig.client, GET);
    shutdown(rig.client, SHUT_WR);
    settle();
    assert_string_equal(heard(rig.server), GET);
    assert_string_equal(heard(rig.server), "<closed>");
    say(rig.server, OK);
    assert_string_equal(heard(rig.client), OK);
    assert_null(rig.forward);
}

static void an_upgrade_relays_early_bytes_only_once_accepted(void **state)
{
    say(rig.client, "GET / HTTP/1.1\r\nUpgrade: websocket\r\nConnection: keep-alive, upgrade\r\n\r\nearly");
    assert_string_equal(heard(rig.server),
                        "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
    const char *reply = "HTTP/1.1 101 Go\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello";
    say(rig.server, reply);
    assert_string_equal(heard(rig.client), reply);
    assert_string_equal(heard(rig.server), "early");
    hang_up(&rig.client);
    hang_up(&rig.server);
    assert_null(rig.forward);
}

static void an_unasked_upgrade_is_a_bad_gateway(void **state)
{
    say(rig.client, GET);
    say(rig.server, "HTTP/1.1 101 Go\r\n\r\n");
    assert_non_null(after_prefix(heard(rig.client), "HTTP/1.1 502 "));
}

static void a_client_that_does_not_read_holds_the_server_back(void **state)
{
    static const char block[64 << 10];
    say(rig.client, GET);
    say(rig.server, "HTTP/1.1 200 OK\r\n\r\n");
    for (size_t sent = 0; write(rig.server, block, sizeof(block)) > 0; sent += sizeof(block)) {
        assert_true(sent < 8 << 20);
        settle();
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(pipelined_requests_take_turns_on_one_upstream),
        TEST(a_body_follows_100_continue_and_is_framed_anew),
        TEST(an_early_answer_ends_the_connection),
        TEST(a_reply_ended_by_close_keeps_the_client),
        TEST(an_old_client_gets_no_chunks_or_interim_responses),
        TEST(a_cut_reply_does_not_look_whole),
        TEST(an_extra_response_is_never_delivered),
        TEST(a_kept_upstream_that_drops_lets_the_client_retry),
        TEST(a_client_that_half_closes_is_answered),
        TEST(an_upgrade_relays_early_bytes_only_once_accepted),
        TEST(an_unasked_upgrade_is_a_bad_gateway),
        TEST(a_client_that_does_not_read_holds_the_server_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
