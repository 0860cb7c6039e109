/* HTTP heads and the incremental reader. */
#include "lib/base/text.h"
#include "lib/http/reader.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/param.h>

#include <cmocka.h>

#define CHUNKED "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"

/* Writes down all events, feeding the input whole or, with a seed, in random parts. */
static char *transcribe(enum http_kind kind, const char *input, size_t length, unsigned *seed)
{
    struct http_reader *reader = http_reader_create(kind);
    struct buf out = {0};
    for (bool more = true; more;) {
        size_t size = seed ? 1 + (size_t)rand_r(seed) % 9 : length;
        struct error err;
        struct http_piece piece = http_read(reader, input, MIN(size, length), size >= length, &err);
        input += piece.used;
        length -= piece.used;
        more = piece.event < HTTP_READ_UPGRADE;
        if (piece.event == HTTP_READ_HEAD)
            http_head_write(http_reader_head(reader), &out);
        else if (piece.event == HTTP_READ_BODY)
            buf_append(&out, piece.body, piece.body_length);
        else if (piece.event == HTTP_READ_END)
            buf_append_text(&out, "<end>");
        else if (piece.event == HTTP_READ_UPGRADE)
            buf_printf(&out, "<upgrade>%.*s", (int)length, input);
        else if (piece.event == HTTP_READ_FAILED)
            buf_printf(&out, "<failed: %s>", error_code_name(err.code));
    }
    http_reader_destroy(reader);
    return buf_take(&out);
}

static const struct {
    enum http_kind kind;
    const char *input, *events;
} samples[] = {
    {HTTP_REQUESTS, "\r\nGET /a?b HTTP/1.1\nHost:  x \nEmpty:\n\nQUERY http://y/ HTTP/1.0\r\n\r\n",
     "GET /a?b HTTP/1.1\r\nHost: x\r\nEmpty: \r\n\r\n<end>QUERY http://y/ HTTP/1.1\r\n\r\n<end>"},
    {HTTP_REQUESTS, "PUT / HTTP/1.1\r\nContent-Length: 3\r\n\r\nabcGET / HTTP/1.1\r\n\r\n",
     "PUT / HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc<end>GET / HTTP/1.1\r\n\r\n<end>"},
    {HTTP_REQUESTS, CHUNKED "3;x=y\r\nabc\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n" CHUNKED "0\r\n\r\n",
     CHUNKED "abc0123456789<end>" CHUNKED "<end>"},
    {HTTP_REQUESTS, "CONNECT [::1]:443 HTTP/1.1\r\n\r\nhello",
     "CONNECT [::1]:443 HTTP/1.1\r\n\r\n<upgrade>hello"},
    {HTTP_REQUESTS, "GET / HTTP/1.1\r\nConnection: a, Upgrade\r\nUpgrade: websocket\r\n\r\nhi",
     "GET / HTTP/1.1\r\nConnection: a, Upgrade\r\nUpgrade: websocket\r\n\r\n<upgrade>hi"},
    {HTTP_REQUESTS, "PUT / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nx",
     "PUT / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 1\r\n\r\nx<end>"},
    {HTTP_RESPONSES,
     "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\nHTTP/1.0 200\r\n\r\nrest",
     "HTTP/1.1 100 Continue\r\n\r\n<end>HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n<end>"
     "HTTP/1.1 200 \r\n\r\nrest<end>"},
    {HTTP_RESPONSES, "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
     "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\nx<end>"},
    {HTTP_RESPONSES, "HTTP/1.1 101 Go\r\n\r\nframes", "HTTP/1.1 101 Go\r\n\r\n<upgrade>frames"},
    {HTTP_RESPONSES, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nabc",
     "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nabc<failed: unavailable>"},
};

static void messages_are_read(void **state)
{
    FOR_EACH(sample, samples) {
        AUTO_FREE char *events = transcribe(sample->kind, sample->input, strlen(sample->input), NULL);
        assert_string_equal(events, sample->events);
    }
}

static void any_division_of_any_input_reads_alike(void **state)
{
    static const char noise[] = "\r\n\0 \t:;,019afx\xff";
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t index = (size_t)round % COUNT(samples), length = strlen(samples[index].input);
        AUTO_FREE char *input = xstrdup(samples[index].input);
        for (int changes = rand_r(&seed) % 3; changes > 0; changes--)
            input[(size_t)rand_r(&seed) % length] = noise[rand_r(&seed) % (sizeof(noise) - 1)];
        AUTO_FREE char *whole = transcribe(samples[index].kind, input, length, NULL);
        AUTO_FREE char *divided = transcribe(samples[index].kind, input, length, &seed);
        assert_string_equal(whole, divided);
    }
}

static void ambiguous_requests_are_refused(void **state)
{
    static const char *const cases[] = {
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 1\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 1, 1\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: +1\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 1 1\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length:\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 18446744073709551616\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length : 1\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding:\r\n chunked\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
        "GET / HTTP/1.1\r\nA: b\rContent-Length: 1\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n",
        "GET /a b HTTP/1.1\r\n\r\n",
        "GET /\r\n\r\n",
        "PRI * HTTP/2.0\r\n\r\n",
        "CONNECT a:1 HTTP/1.1\r\nContent-Length: 1\r\n\r\n",
        CHUNKED "1\nx\r\n0\r\n\r\n",
        CHUNKED "1\r\nxyz\r\n0\r\n\r\n",
        CHUNKED "1 2\r\nx\r\n0\r\n\r\n",
        CHUNKED "0x1\r\nx\r\n0\r\n\r\n",
        CHUNKED "10000000000000001\r\nx\r\n0\r\n\r\n",
        CHUNKED "0\r\nGET / HTTP/1.1\r\n\r\n",
    };
    FOR_EACH(input, cases) {
        AUTO_FREE char *events = transcribe(HTTP_REQUESTS, *input, strlen(*input), NULL);
        if (!strstr(events, "<failed: invalid_argument>") || strstr(events, "<end>"))
            fail_msg("%s gave %s", *input, events);
    }
}

static bool is_too_large(int header_count, int value_length)
{
    AUTO_BUF struct buf input = {0};
    buf_append_text(&input, "GET / HTTP/1.1\r\n");
    for (int i = 0; i < header_count; i++)
        buf_printf(&input, "A: %0*d\r\n", value_length, 0);
    buf_append_text(&input, "\r\n");
    AUTO_FREE char *events = transcribe(HTTP_REQUESTS, input.data, input.length, NULL);
    assert_true(strstr(events, "<end>") || strstr(events, "<failed: too_large>"));
    return !strstr(events, "<end>");
}

static void heads_are_capped(void **state)
{
    int longest = HTTP_HEAD_MAX - (int)strlen("GET / HTTP/1.1\r\nA: \r\n\r\n");
    assert_false(is_too_large(HTTP_HEADERS_MAX, 1));
    assert_true(is_too_large(HTTP_HEADERS_MAX + 1, 1));
    assert_false(is_too_large(1, longest));
    assert_true(is_too_large(1, longest + 1));
}

static void headers_are_edited(void **state)
{
    AUTO_HEAD struct http_head head = {.status = 404};
    AUTO_BUF struct buf out = {0};
    http_add(&head, "a", "1");
    http_add(&head, "Connection", "closed , X-Hop,content-length");
    http_add(&head, "A", "2");
    http_add(&head, "x-hop", "3");
    http_add(&head, "Content-Length", "0");
    http_add(&head, "Proxy-Authorization", "4");
    http_add(&head, "B", "5\r\nC: 6");
    assert_true(http_has_token(&head, "connection", "CLOSED"));
    assert_false(http_has_token(&head, "connection", "close"));
    http_set(&head, "A", http_get(&head, "A"));
    http_remove_hop_by_hop(&head);
    http_head_write(&head, &out);
    assert_string_equal(out.data,
                        "HTTP/1.1 404 Not Found\r\nA: 1\r\nContent-Length: 0\r\nB: 5  C: 6\r\n\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_read),
        cmocka_unit_test(any_division_of_any_input_reads_alike),
        cmocka_unit_test(ambiguous_requests_are_refused),
        cmocka_unit_test(heads_are_capped),
        cmocka_unit_test(headers_are_edited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
