/* WebSocket frames, and both roles of a connection talking to each other. */
#include "lib/base/text.h"
#include "lib/http/await.h"
#include "lib/http/websocket.h"

#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/param.h>
#include <sys/socket.h>

#include <cmocka.h>

#define BYTES(text) text, sizeof(text) - 1

/* Decodes in pieces of at most `step` bytes, and lists the messages as "KIND:TEXT;". */
static int decode(enum websocket_role sender, size_t max, bool truncate, const char *data, size_t length,
                  size_t step, struct buf *out, struct error *err)
{
    struct websocket_decoder *decoder = websocket_decoder_create(sender, max, truncate);
    int got = 0;
    while (length > 0 && got == 0) {
        size_t piece = MIN(step, length);
        length -= piece;
        struct websocket_message message;
        while ((got = websocket_decode(decoder, &data, &piece, &message, err)) > 0) {
            assert_true(message.length <= MAX(max, 125));
            buf_printf(out, "%d:", message.kind);
            buf_append(out, message.data, message.length);
            buf_append_text(out, ";");
        }
    }
    websocket_decoder_destroy(decoder);
    return got;
}

static void messages_survive_any_split(void **state)
{
    static const size_t sizes[] = {0, 1, 125, 126, 4095, 4096, 4097, 65535, 65536, 70001};
    unsigned seed = 1;
    for (int round = 0; round < 60; round++) {
        enum websocket_role sender = round % 2 ? WEBSOCKET_CLIENT : WEBSOCKET_SERVER;
        AUTO_BUF struct buf wire = {0};
        AUTO_BUF struct buf expected = {0};
        AUTO_BUF struct buf got = {0};
        for (int i = 0; i < 4; i++) {
            size_t size = sizes[rand_r(&seed) % COUNT(sizes)];
            AUTO_FREE char *data = xmalloc(size + 1);
            for (size_t at = 0; at < size; at++)
                data[at] = (char)rand_r(&seed);
            websocket_encode(&wire, sender, &(struct websocket_message){WEBSOCKET_BINARY, data, size});
            buf_append_text(&expected, "2:");
            buf_append(&expected, data, size);
            buf_append_text(&expected, ";");
        }
        struct error err;
        size_t step = 1 + rand_r(&seed) % (round < 10 ? 4 : 9000);
        assert_int_equal(decode(sender, 1 << 20, false, wire.data, wire.length, step, &got, &err), 0);
        assert_int_equal(got.length, expected.length);
        assert_memory_equal(got.data, expected.data, got.length);
    }
}

static void fragments_join_around_a_ping(void **state)
{
    static const char wire[] = "\x01\x03one\x89\x01?\x00\x00\x80\x03two";
    struct error err;
    AUTO_BUF struct buf whole = {0};
    AUTO_BUF struct buf cut = {0};
    assert_int_equal(decode(WEBSOCKET_SERVER, 6, false, BYTES(wire), 1, &whole, &err), 0);
    assert_string_equal(whole.data, "9:?;1:onetwo;");
    assert_int_equal(decode(WEBSOCKET_SERVER, 4, true, BYTES(wire), 99, &cut, &err), 0);
    assert_string_equal(cut.data, "9:?;1:onet;");
    assert_int_equal(decode(WEBSOCKET_SERVER, 5, false, BYTES(wire), 99, &cut, &err), -1);
    assert_int_equal(err.code, ERR_TOO_LARGE);
}

static void broken_frames_are_refused(void **state)
{
    static const struct {
        enum websocket_role sender;
        const char *wire;
        size_t length;
    } cases[] = {
        {WEBSOCKET_CLIENT, BYTES("\x81\x01x")},          /* not masked */
        {WEBSOCKET_SERVER, BYTES("\x81\x81maskx")},      /* masked */
        {WEBSOCKET_SERVER, BYTES("\xc1\x01x")},          /* compressed */
        {WEBSOCKET_SERVER, BYTES("\x83\x01x")},          /* a reserved opcode */
        {WEBSOCKET_SERVER, BYTES("\x80\x01x")},          /* continues nothing */
        {WEBSOCKET_SERVER, BYTES("\x01\x01x\x81\x01y")}, /* interrupts a message */
        {WEBSOCKET_SERVER, BYTES("\x09\x01x")},          /* a fragmented ping */
        {WEBSOCKET_SERVER, BYTES("\x89\x7e\x01\x00x")},  /* a long ping */
    };
    FOR_EACH(each, cases) {
        struct error err;
        AUTO_BUF struct buf got = {0};
        assert_int_equal(decode(each->sender, 999, false, each->wire, each->length, 99, &got, &err), -1);
        assert_int_equal(got.length, 0);
    }
}

static void noise_stays_within_the_cap(void **state)
{
    unsigned seed = 2;
    for (int round = 0; round < 20000; round++) {
        char wire[64];
        FOR_EACH(byte, wire)
            *byte = (char)(rand_r(&seed) & (round % 2 ? 0xFF : 0x83));
        struct error err;
        AUTO_BUF struct buf got = {0};
        decode(round % 3 == 0, 16, round % 5 == 0, wire, sizeof(wire), 7, &got, &err);
    }
}

struct end {
    struct websocket *websocket;
    size_t received;
    bool drained, closed;
};

static void on_message(void *context, const struct websocket_message *message)
{
    ((struct end *)context)->received += message->length;
}

static void on_drained(void *context)
{
    ((struct end *)context)->drained = true;
}

static void on_closed(void *context, const struct error *why)
{
    struct end *end = context;
    websocket_destroy(TAKE(end->websocket));
    end->closed = true;
}

static void set_flag(void *context)
{
    *(bool *)context = true;
}

static void a_paused_server_holds_its_client_back(void **state)
{
    enum {
        SIZE = 4 << 20
    };
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    struct end client = {0}, server = {0};
    struct websocket_setup setup = {SIZE, .message = on_message, on_drained, on_closed, &client};
    client.websocket = websocket_connect(stream_from_fd(fds[0]), "localhost", "/", &setup);
    AUTO_FREE char *data = xcalloc(SIZE, 1);
    websocket_send(client.websocket, WEBSOCKET_BINARY, data, SIZE);

    struct stream *stream = stream_from_fd(fds[1]);
    struct http_reader *reader = http_reader_create(HTTP_REQUESTS);
    struct error err;
    struct websocket_key answer;
    while (http_await_head(reader, stream, &err) == 0)
        loop_turn();
    assert_int_equal(websocket_check_request(http_reader_head(reader), &answer, &err), 0);
    http_reader_destroy(reader);
    setup.context = &server;
    server.websocket = websocket_accept(stream, &answer, &setup);

    websocket_pause(server.websocket, true);
    bool waited = false;
    struct timer *timer = timer_new(set_flag, &waited);
    timer_start(timer, 50);
    loop_until(&waited);
    timer_destroy(timer);
    assert_true(websocket_queued(client.websocket) > SIZE / 2);
    assert_false(client.drained);

    websocket_pause(server.websocket, false);
    loop_until(&client.drained);
    websocket_destroy(client.websocket);
    loop_until(&server.closed);
    assert_int_equal(server.received, SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_survive_any_split),
        cmocka_unit_test(fragments_join_around_a_ping),
        cmocka_unit_test(broken_frames_are_refused),
        cmocka_unit_test(noise_stays_within_the_cap),
        cmocka_unit_test(a_paused_server_holds_its_client_back),
    };
    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
